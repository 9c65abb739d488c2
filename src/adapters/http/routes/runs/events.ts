import { finished, Readable } from "node:stream";
import { z } from "zod";
import type { RunEvents } from "../../../../app/runs/run-events.ts";
import type { Runs } from "../../../../app/runs/runs.ts";
import type { RunEvent } from "../../../../domain/runs/run.ts";
import type { Api } from "../../api.ts";

/** A queued run, or a slow step, can be silent for longer than proxies and HTTP clients will wait. */
const KEEP_ALIVE_MS = 15_000;

export function runEventRoutes(api: Api, runs: Runs, runEvents: RunEvents): void {
  api.get(
    "/v1/runs/:id/events",
    {
      schema: {
        tags: ["runs"],
        summary: "Follow a run, as server-sent `run` and `metrics` events",
        params: z.object({ id: z.string() }),
        headers: z.looseObject({
          "last-event-id": z
            .string()
            .regex(/^\d{1,9}$/, "expected a step")
            .optional(),
        }),
      },
    },
    async ({ params, headers }, reply) => {
      await runs.get(params.id);
      const gone = new AbortController();
      const keepAlive = setInterval(() => {
        if (reply.raw.headersSent && !reply.raw.writableEnded) reply.raw.write(": keep-alive\n\n");
      }, KEEP_ALIVE_MS);
      finished(reply.raw, () => {
        clearInterval(keepAlive);
        gone.abort();
      });
      const events = runEvents.follow(params.id, headers["last-event-id"], gone.signal);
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

/** The streams of a run are given the same objects, so each is written out once. */
const written = new WeakMap<RunEvent["data"], string>();

/** Only steps have ids: a `run` event is the whole state, and is sent afresh on every connection. */
function frameOf({ event, data }: RunEvent): string {
  const id = event === "metrics" ? `id: ${data.step}\n` : "";
  const frame = written.get(data) ?? `${id}event: ${event}\ndata: ${JSON.stringify(data)}\n\n`;
  written.set(data, frame);
  return frame;
}
