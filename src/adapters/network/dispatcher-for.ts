import { Agent, type Dispatcher, EnvHttpProxyAgent } from "undici";

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

export interface Proxies {
  readonly httpProxy: string;
  readonly httpsProxy: string;
  readonly noProxy: string;
}

/** Connections to one server. A proxy would take a loopback address for its own, so those go direct. */
export function dispatcherFor(url: string, proxies: Proxies | undefined): Dispatcher {
  return proxies && !LOOPBACK.test(new URL(url).hostname) ? new EnvHttpProxyAgent(proxies) : new Agent();
}
