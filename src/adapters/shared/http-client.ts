import { Agent, type Dispatcher, EnvHttpProxyAgent, interceptors, request } from "undici";
import { TunesmithError } from "../../domain/errors.ts";
import type { EnvVars } from "../../domain/operations/access/environment.ts";
import { isLoopback } from "../../domain/operations/access/loopback.ts";

export type OutboundResponse = Dispatcher.ResponseData<unknown>;

export interface OutboundRequest extends Omit<Dispatcher.RequestOptions, "origin" | "path" | "method" | "headers"> {
  readonly method?: Dispatcher.HttpMethod;
  readonly headers?: Readonly<Record<string, string | undefined>>;
  /** A redirect to another origin drops the `Authorization` header, but would carry a key in any other header. */
  readonly followRedirects?: boolean;
}

const MAX_REDIRECTS = 10;

/**
 * The client for every outbound HTTP request. It obeys the proxy variables in `env`, except for loopback addresses,
 * which a proxy would take for its own machine. It makes one attempt: whether a failure may be retried depends on the
 * body of each service's response, so the adapters decide that, with domain/retry.ts.
 */
export class HttpClient {
  private readonly direct = new Agent();
  private proxied: Dispatcher | undefined;
  private readonly routed = this.direct.compose((dispatch) => (options, handler) => {
    if (isLoopback(new URL(options.origin ?? "").hostname)) return dispatch(options, handler);
    // Created on first use, so that an invalid proxy variable fails only the requests that need a proxy.
    this.proxied ??= proxyAgent(this.env);
    return this.proxied.dispatch(options, handler);
  });
  private readonly redirecting = this.routed.compose(interceptors.redirect({ maxRedirections: MAX_REDIRECTS }));

  constructor(private readonly env: EnvVars) {}

  /** Resolves for any status. Rejects with `invalid_config` for an invalid proxy, and otherwise with undici's errors. */
  request(
    url: string | URL,
    { followRedirects, headers, ...options }: OutboundRequest = {},
  ): Promise<OutboundResponse> {
    const dispatcher = followRedirects ? this.redirecting : this.routed;
    return request(url, { ...options, dispatcher, headers: { "user-agent": "tunesmith", ...headers } });
  }

  /** Aborts the requests in flight, and closes all connections. */
  async close(): Promise<void> {
    await Promise.all([this.direct.destroy(), this.proxied?.destroy()]);
  }
}

/** The URL that sent the response, if the request had `followRedirects`. */
export function finalUrl({ context }: OutboundResponse): URL | undefined {
  return (context as { history?: URL[] } | undefined)?.history?.at(-1);
}

/** Reads the same variables as curl and Python, and like them accepts a bare `host:port`. */
function proxyAgent(env: EnvVars): Dispatcher {
  const first = (...names: string[]): string => names.map((name) => env[name]?.trim()).find(Boolean) ?? "";
  const withScheme = (proxy: string): string => (proxy === "" || proxy.includes("://") ? proxy : `http://${proxy}`);
  try {
    return new EnvHttpProxyAgent({
      httpProxy: withScheme(first("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY")),
      httpsProxy: withScheme(first("https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY")),
      noProxy: first("no_proxy", "NO_PROXY"),
    });
  } catch {
    // The cause is left out, because it quotes the proxy's URL, which may hold a password.
    const message = "HTTPS_PROXY, HTTP_PROXY or ALL_PROXY is not a proxy's URL. Use one such as http://proxy:3128.";
    throw new TunesmithError("invalid_config", message);
  }
}
