import rateLimit from "@fastify/rate-limit";
import type { FastifyReply, FastifyRequest } from "fastify";
import type { Config } from "../../../app/config/config.ts";
import type { Authenticator } from "../../../app/operations/access/authenticator.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import { ACCESS_NAMES, type ApiCaller } from "../../../domain/operations/access/api-key.ts";
import type { ApiServer } from "../api.ts";
import { keysAllowed } from "./route-access.ts";

declare module "fastify" {
  interface FastifyRequest {
    /** Who sent the request. It is set on every route that needs an API key. */
    caller: ApiCaller;
  }
}

const MINUTE_MS = 60_000;

type RateLimitCheck = (request: FastifyRequest, reply: FastifyReply, increment?: boolean) => Promise<void>;

/** Rejects a request unless its API key may call the route and is within its rate limit. */
export async function requireKeys(api: ApiServer, callers: Authenticator, limits: Config["limits"]): Promise<void> {
  await api.register(rateLimit, { global: false, timeWindow: MINUTE_MS });
  const countWrongKey = rateLimitCheck(api, limits, "wrong_keys_per_minute", "This address");
  const countRequest = rateLimitCheck(api, limits, "requests_per_minute", "This key", {
    keyGenerator: ({ caller }) => caller.key?.id ?? caller.via,
  });

  api.decorateRequest("caller");
  api.addHook("onRequest", async (request, reply) => {
    const allowed = keysAllowed(request.method, request.routeOptions.url);
    if (allowed === "no key needed") return;

    const given = apiKeyOf(request);
    const caller = await callers.identify(given);
    if (!caller) {
      if (given) await countWrongKey(request, reply);
      reply.header("www-authenticate", "Bearer");
      throw unauthorized(given);
    }
    // TUNESMITH_API_KEY is chosen by a person and so may be guessable. An address that has sent too many wrong keys is
    // refused even with the right one, so it cannot tell that a guess was correct.
    if (caller.via === "environment") await countWrongKey(request, reply, false);

    request.caller = caller;
    if (caller.via === "key" || caller.via === "environment") await countRequest(request, reply);
    if (!allowed.includes(caller.access)) requireFull(caller);
    if (caller.key && !reply.raw.destroyed) {
      const endWatch = callers.onceRevoked(caller, () => reply.raw.destroy());
      reply.raw.once("close", endWatch);
    }
  });
}

export function requireFull({ access }: ApiCaller, what = "that"): void {
  if (access === "full") return;
  throw new TunesmithError("forbidden", `This key is ${ACCESS_NAMES[access]}, and ${what} needs a full key.`);
}

function apiKeyOf({ headers }: FastifyRequest): string {
  return /^Bearer +(.+)$/i.exec(headers.authorization ?? "")?.[1] ?? String(headers["x-api-key"] ?? "");
}

function unauthorized(given: string): TunesmithError {
  const fault = given ? "The key is wrong, or has been revoked." : "This server needs a key.";
  const advice = "Send one as `Authorization: Bearer KEY`, or for the CLI set TUNESMITH_API_KEY.";
  return new TunesmithError("unauthorized", `${fault} ${advice} \`tunesmith keys create\` makes one.`);
}

/** Returns a check that counts requests, by IP address unless `keyGenerator` is given, and throws past the limit. */
function rateLimitCheck(
  api: ApiServer,
  limits: Config["limits"],
  setting: keyof Config["limits"],
  who: string,
  options: { keyGenerator?: (request: FastifyRequest) => string } = {},
): RateLimitCheck {
  const count = api.createRateLimit({ max: limits[setting], ...options });
  return async (request, reply, increment = true) => {
    const tally = await count(request, { increment });
    if (tally.isAllowed || !tally.isExceeded) return;
    reply.header("retry-after", tally.ttlInSeconds);
    const message = `${who} is over limits.${setting} (${tally.max}). Try again in ${tally.ttlInSeconds} s.`;
    throw new TunesmithError("rate_limited", message);
  };
}
