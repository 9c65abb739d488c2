import type { EventEmitter } from "node:events";
import type { FastifyRequest } from "fastify";

/** If fewer requests were admitted per event-loop turn, the turn's other work would take most of the time. */
const REQUESTS_PER_TURN = 8;
/** Limits how long requests are held back, so that a steady flow of new connections cannot starve them. */
const MAX_TURNS_HELD = 64;
/** Routes that health checks and polling clients call often. They are cheap, so they skip the queue. */
const NEVER_QUEUED = new Set(["/healthz", "/readyz", "/v1/runs/:id"]);

/**
 * Returns a hook that queues requests and admits a few per event-loop turn, so that they do not starve a run, which
 * needs several turns for each step. Node accepts only one connection per turn, so no request is admitted while
 * connections are arriving. That keeps the turns short, and a burst of new clients is accepted in milliseconds rather
 * than seconds.
 */
export function admissionHook(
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
    if (turnsHeld === 0) for (const admit of waiting.splice(0, REQUESTS_PER_TURN)) admit();
    if (waiting.length > 0) setImmediate(admitSome);
  }

  return async ({ method, routeOptions }) => {
    if (method === "GET" && NEVER_QUEUED.has(routeOptions.url ?? "")) return;
    await new Promise<void>((admit) => {
      if (waiting.push(admit) === 1) setImmediate(admitSome);
    });
  };
}
