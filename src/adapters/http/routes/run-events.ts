import { finished, Readable } from "node:stream";
import type { Container } from "inversify";
import { z } from "zod";
import { RunEvents } from "../../../app/runs/run-events.ts";
import { Runs } from "../../../app/runs/runs.ts";
import type { RunEvent } from "../../../domain/runs/run.ts";
import { type ApiServer, idParams, taggedRoute } from "../api.ts";

const route = taggedRoute("runs");

/** How often an event stream sends a comment, because proxies and HTTP clients drop a connection that stays silent. */
const KEEP_ALIVE_MS = 15_000;

export function runEventRoutes(api: ApiServer, container: Container): void {
  const runs = container.get(Runs);
  const runEvents = container.get(RunEvents);

  api.get(
    "/v1/runs/:id/events",
    route("Follow a run, as server-sent `run` and `metrics` events", {
      params: idParams,
      headers: z.looseObject({
        "last-event-id": z
          .string()
          .regex(/^\d{1,9}$/, "expected a step")
          .optional(),
      }),
    }),
    async ({ params, headers }, reply) => {
      await runs.get(params.id);
      const disconnected = new AbortController();
      const keepAlive = setInterval(() => {
        if (reply.raw.headersSent && !reply.raw.writableEnded) reply.raw.write(": keep-alive\n\n");
      }, KEEP_ALIVE_MS);
      finished(reply.raw, () => {
        clearInterval(keepAlive);
        disconnected.abort();
      });
      const events = runEvents.follow(params.id, headers["last-event-id"], disconnected.signal);
      return reply
        .type("text/event-stream")
        .header("cache-control", "no-store")
        .send(Readable.from(frames(events), { objectMode: false }));
    },
  );
}

async function* frames(batches: AsyncIterable<RunEvent[]>): AsyncGenerator<string> {
  for await (const events of batches) yield events.map(frameOf).join("");
}

/** All subscribers to a run receive the same event objects, so each event is serialized only once. */
const frameCache = new WeakMap<RunEvent["data"], string>();

/** Only `metrics` events have ids. A `run` event holds the whole state, and is sent again on every connection. */
function frameOf({ event, data }: RunEvent): string {
  const id = event === "metrics" ? `id: ${data.step}\n` : "";
  const frame = frameCache.get(data) ?? `${id}event: ${event}\ndata: ${JSON.stringify(data)}\n\n`;
  frameCache.set(data, frame);
  return frame;
}
