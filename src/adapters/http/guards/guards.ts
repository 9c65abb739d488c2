import type { FastifyRequest } from "fastify";
import type { Container } from "inversify";
import { Authenticator } from "../../../app/operations/access/authenticator.ts";
import { TOKENS } from "../../../app/tokens.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import type { ApiServer } from "../api.ts";
import { requireKeys } from "./keys.ts";
import { originCheck, rejectCrossSiteRequest } from "./origin.ts";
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
