import type { IncomingHttpHeaders } from "node:http";
import { isIP } from "node:net";
import { hostname as machineName } from "node:os";
import type { ServerSettings } from "../../../app/config/service-settings.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import { isLoopback } from "../../../domain/operations/access/loopback.ts";

/**
 * Returns a check of the Host and Origin headers that blocks requests from other sites' pages. Such a page can point
 * its own domain at this server (DNS rebinding), but it cannot change those headers.
 */
export function originCheck({
  host: listening,
  allowed_hosts,
}: ServerSettings): (headers: IncomingHttpHeaders) => void {
  const ownNames = isLoopback(listening) ? [] : [listening, machineName()];
  const names = new Set([...ownNames, ...allowed_hosts].map(hostnameOf));
  const isAllowedHost = (name: string): boolean =>
    isLoopback(name) || names.has(name) || (!isLoopback(listening) && isIP(name.replace(/^\[|\]$/g, "")) !== 0);

  return ({ host = "", origin }) => {
    if (!isAllowedHost(hostnameOf(host))) {
      const message = `This server does not answer to the name "${host}". If it should, add that to server.allowed_hosts.`;
      throw new TunesmithError("forbidden", message);
    }
    if (origin === undefined) return;
    const site = URL.parse(origin)?.host;
    // The origin may also match `allowed_hosts`, because a proxy may have replaced the Host header or dropped its port.
    if (site && (site === host.toLowerCase() || allowed_hosts.includes(site))) return;
    const advice = "If this is its own page behind a proxy, add the page's host to server.allowed_hosts.";
    throw new TunesmithError("forbidden", `Pages from other origins may not call this server. ${advice}`);
  };
}

/**
 * Browsers send no Origin for an image, a script or a link, so those are checked by Sec-Fetch-Site. "same-site" is
 * rejected too, because it includes pages on other ports of this machine.
 */
export function rejectCrossSiteRequest({ origin, "sec-fetch-site": site }: IncomingHttpHeaders): void {
  if (origin !== undefined || (site !== "cross-site" && site !== "same-site")) return;
  const advice = "To open this address yourself, paste it into the address bar.";
  throw new TunesmithError(
    "forbidden",
    `Pages from other origins may not load or link to this server's API. ${advice}`,
  );
}

function hostnameOf(host: string): string {
  return host.toLowerCase().replace(/:\d+$/, "");
}
