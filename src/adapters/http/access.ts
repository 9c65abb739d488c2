import { createHash, timingSafeEqual } from "node:crypto";
import type { FastifyRequest } from "fastify";
import { TunesmithError } from "../../domain/errors.ts";

/** They say nothing about the user's data, and a browser or a health check cannot send a key. */
const PUBLIC_ROUTES = /^\/(|healthz|readyz|openapi\.json|docs(\/.*)?|web\/.*)$/;
/** Tinker clients download without their key, so the link holds a secret of its own. */
const TICKETED_ROUTE = "/api/v1/downloads/:ticket/:file";

/** Refuses to set up an open server on anything but loopback. */
export function accessGuard(host: string, apiKey: string | undefined): (request: FastifyRequest) => Promise<void> {
  if (!apiKey && !isLoopback(host)) {
    throw new TunesmithError(
      "invalid_config",
      `Listening on ${host} lets other machines in, so it needs a key. Set TUNESMITH_API_KEY, or use 127.0.0.1.`,
    );
  }
  return async ({ headers, hostname, routeOptions }) => {
    // A web page can point its own domain at 127.0.0.1, but it cannot change the Host that the browser sends.
    if (!apiKey && !isLoopback(hostname)) {
      throw new TunesmithError("forbidden", "Without TUNESMITH_API_KEY, only requests to localhost are answered.");
    }
    if (headers.origin !== undefined && URL.parse(headers.origin)?.host !== headers.host) {
      throw new TunesmithError("forbidden", "Pages from other origins may not call this server.");
    }
    if (!apiKey || PUBLIC_ROUTES.test(routeOptions.url ?? "") || routeOptions.url === TICKETED_ROUTE) return;
    const given = /^Bearer +(.+)$/i.exec(headers.authorization ?? "")?.[1] ?? String(headers["x-api-key"] ?? "");
    if (!timingSafeEqual(digest(given), digest(apiKey))) {
      throw new TunesmithError(
        "unauthorized",
        "The key is missing or wrong. Send it as `Authorization: Bearer KEY`, or for the CLI set TUNESMITH_API_KEY.",
      );
    }
  };
}

function isLoopback(host: string): boolean {
  return /^(localhost|127(\.\d{1,3}){3}|::1|\[::1\])$/i.test(host);
}

function digest(key: string): Buffer {
  return createHash("sha256").update(key).digest();
}
