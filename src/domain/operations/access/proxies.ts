import type { EnvVars } from "./environment.ts";
import { isLoopback } from "./loopback.ts";

/** Each is empty where there is none. */
export interface Proxies {
  readonly httpProxy: string;
  readonly httpsProxy: string;
  readonly noProxy: string;
}

/** From the variables that curl and Python read. Like them, it accepts a bare `host:port`. */
export function proxiesIn(env: EnvVars): Proxies {
  const first = (...names: string[]): string => names.map((name) => env[name]?.trim()).find(Boolean) ?? "";
  const withScheme = (proxy: string): string => (proxy === "" || proxy.includes("://") ? proxy : `http://${proxy}`);
  return {
    httpProxy: withScheme(first("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY")),
    httpsProxy: withScheme(first("https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY")),
    noProxy: first("no_proxy", "NO_PROXY"),
  };
}

/** Never for loopback, which to a proxy would mean its own machine. */
export function mayUseProxies(url: string | URL, proxies: Proxies | undefined): boolean {
  return proxies !== undefined && !isLoopback(new URL(url).hostname);
}
