import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { EnvVars } from "../../domain/operations/access/environment.ts";
import { type Proxies, proxiesIn } from "../../domain/operations/access/proxies.ts";

export interface HubSettings {
  readonly endpoint: string;
  readonly cacheFolder: string;
  readonly offline: boolean;
  readonly token: string | undefined;
  /** Where `hf auth login` keeps the token. Read when `token` is not set. */
  readonly tokenFile: string;
  readonly proxies: Proxies;
  readonly lookupTimeoutMs: number;
  readonly downloadTimeoutMs: number;
}

/** The variables of Python's huggingface_hub, with its meanings. Xet is never used, so HF_HUB_DISABLE_XET always holds. */
export function hubSettings(env: EnvVars): HubSettings {
  const first = (...names: string[]): string | undefined => names.map((name) => env[name]?.trim()).find(Boolean);
  const path = (...names: string[]): string | undefined => {
    const value = first(...names);
    return value && resolve(value.replace(/^~(?=$|[\\/])/, homedir));
  };
  // Capped at the longest delay that a timer can hold.
  const timeout = (name: string, seconds: number): number =>
    Math.min(1000 * (Number(env[name]) || seconds), 2 ** 31 - 1);
  const home = path("HF_HOME") ?? join(path("XDG_CACHE_HOME") ?? join(homedir(), ".cache"), "huggingface");

  return {
    endpoint: (first("HF_ENDPOINT") ?? "https://huggingface.co").replace(/\/+$/, ""),
    cacheFolder: path("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE") ?? join(home, "hub"),
    offline: /^(1|true|yes|on)$/i.test(first("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE") ?? ""),
    token: first("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"),
    tokenFile: path("HF_TOKEN_PATH") ?? join(home, "token"),
    proxies: proxiesIn(env),
    lookupTimeoutMs: timeout("HF_HUB_ETAG_TIMEOUT", 10),
    downloadTimeoutMs: timeout("HF_HUB_DOWNLOAD_TIMEOUT", 60),
  };
}
