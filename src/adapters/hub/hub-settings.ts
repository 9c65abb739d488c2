import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { EnvVars } from "../../domain/operations/access/environment.ts";

export interface HubSettings {
  readonly endpoint: string;
  readonly cacheFolder: string;
  readonly offline: boolean;
  readonly token: string | undefined;
  /** The file in which `hf auth login` keeps the token. It is read when `token` is not set. */
  readonly tokenFile: string;
  /** The environment, for its proxy variables. */
  readonly env: EnvVars;
  readonly lookupTimeoutMs: number;
  readonly downloadTimeoutMs: number;
}

/** Reads the environment variables of Python's huggingface_hub. Xet is never used, so its variables are ignored. */
export function hubSettings(env: EnvVars): HubSettings {
  const first = (...names: string[]): string | undefined => names.map((name) => env[name]?.trim()).find(Boolean);
  const path = (...names: string[]): string | undefined => {
    const value = first(...names);
    return value && resolve(value.replace(/^~(?=$|[\\/])/, homedir));
  };
  // A timeout is capped at the longest delay that Node's timers support.
  const timeout = (name: string, seconds: number): number =>
    Math.min(1000 * (Number(env[name]) || seconds), 2 ** 31 - 1);
  const home = path("HF_HOME") ?? join(path("XDG_CACHE_HOME") ?? join(homedir(), ".cache"), "huggingface");

  return {
    endpoint: (first("HF_ENDPOINT") ?? "https://huggingface.co").replace(/\/+$/, ""),
    cacheFolder: path("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE") ?? join(home, "hub"),
    offline: /^(1|true|yes|on)$/i.test(first("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE") ?? ""),
    token: first("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"),
    tokenFile: path("HF_TOKEN_PATH") ?? join(home, "token"),
    env,
    lookupTimeoutMs: timeout("HF_HUB_ETAG_TIMEOUT", 10),
    downloadTimeoutMs: timeout("HF_HUB_DOWNLOAD_TIMEOUT", 60),
  };
}

/** The user's token, or "" if there is none. */
export async function hubToken({ token, tokenFile }: HubSettings): Promise<string> {
  return token ?? (await readFile(tokenFile, "utf8").catch(() => "")).trim();
}
