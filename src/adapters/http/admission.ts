import type { EventEmitter } from "node:events";
import type { FastifyRequest } from "fastify";

/** With fewer, whatever else a turn does would take most of the time. */
const REQUESTS_A_TURN = 8;
/** So that a steady flow of new connections cannot keep requests waiting for good. */
const MAX_TURNS_HELD = 64;
/** These read one row at most, and are what probes and waiting clients repeat. Costlier requests must not delay them. */
const NEVER_QUEUED = new Set(["/healthz", "/readyz", "/v1/runs/:id"]);

/**
 * A hook that lets waiting requests in, a few in each turn of the event loop, because a run needs several turns for a
 * step. Node accepts only one connection in a turn, so while connections are arriving it lets no request in: the turns
 * are then short, and a burst of new clients is accepted in milliseconds and not in seconds.
 */
export function admission(
  server: EventEmitter,
): (request: Pick<FastifyRequest, "method" | "routeOptions">) => Promise<void> {
  const waiting: (() => void)[] = [];
  let accepted = false;
  let turnsHeld = 0;
  server.on("connection", () => {
    accepted = true;
  });

  function admitSome(): void {
    turnsHeld = accepted && turnsHeld < MAX_TURNS_HELD ? turnsHeld + 1 : 0;
    accepted = false;
    if (turnsHeld === 0) for (const admit of waiting.splice(0, REQUESTS_A_TURN)) admit();
    if (waiting.length > 0) setImmediate(admitSome);
  }

  return async ({ method, routeOptions }) => {
    if (method === "GET" && NEVER_QUEUED.has(routeOptions.url ?? "")) return;
    await new Promise<void>((admit) => {
      if (waiting.push(admit) === 1) setImmediate(admitSome);
    });
  };
}
