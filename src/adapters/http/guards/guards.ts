import type { IncomingHttpHeaders } from "node:http";
import { isIP } from "node:net";
import { hostname as machineName } from "node:os";
import type { FastifyRequest } from "fastify";
import type { Container } from "inversify";
import type { ServerSettings } from "../../../app/config/service-settings.ts";
import { Authenticator } from "../../../app/operations/access/authenticator.ts";
import { TOKENS } from "../../../app/tokens.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import { isLoopback } from "../../../domain/operations/access/loopback.ts";
import type { ApiServer } from "../api.ts";
import { requireKeys } from "./keys.ts";
import { isPublic } from "./route-access.ts";

/**
 * Adds the origin, API key and name checks to every route that is registered later. They run before the body is read.
 */
export async function addGuards(api: ApiServer, container: Container): Promise<void> {
  const { server, limits } = container.get(TOKENS.config);
  const callers = container.get(Authenticator);
  await callers.checkAddress();

  const checkSite = originCheck(server);
  api.addHook("onRequest", async ({ headers, method, routeOptions }) => {
    checkSite(headers);
    if (!isPublic(method, routeOptions.url)) rejectCrossSiteRequest(headers);
  });
  await requireKeys(api, callers, limits);
  api.addHook("onRequest", rejectUnsafeNames);
}

const PARENT_SEGMENT = /(^|[/\\])\.\.([/\\]|$)/;

/**
 * Rejects ".." in path parameters, and NUL, which neither file systems nor PostgreSQL accept, in path and query
 * parameters. No valid name contains either. Use cases still validate their own names.
 */
async function rejectUnsafeNames({ params, query }: FastifyRequest): Promise<void> {
  for (const [where, value] of Object.entries(params ?? {})) {
    if (PARENT_SEGMENT.test(value)) throw invalidName(where, 'a name cannot hold "..".');
  }
  for (const [where, value] of [...Object.entries(params ?? {}), ...Object.entries(query ?? {})]) {
    if (String(value).includes("\0")) throw invalidName(where, "a name cannot hold the character NUL.");
  }
}

function invalidName(where: string, message: string): TunesmithError {
  return new TunesmithError("invalid_request", `${where}: ${message}`, { faults: [{ where, message }] });
}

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
function rejectCrossSiteRequest({ origin, "sec-fetch-site": site }: IncomingHttpHeaders): void {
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
