import { setTimeout as delay } from "node:timers/promises";
import { createParser, type EventSourceMessage } from "eventsource-parser";
import { isRecord } from "../../domain/collections.ts";
import { type ErrorCode, hasCode, TunesmithError } from "../../domain/errors.ts";
import { isFinished, type RunEvent } from "../../domain/runs/run.ts";
import { parseJson } from "../../domain/text/json.ts";
import type { Transport } from "./transport.ts";

export interface FollowOptions {
  readonly signal?: AbortSignal;
  /** The pause before each attempt to reconnect. Any event starts the list again. */
  readonly retryDelaysMs?: readonly number[];
}

/** About half a minute in all: long enough for a server to restart. */
const RETRY_DELAYS_MS = [100, 500, 1000, 2000, 4000, 8000, 15_000];
const PASSING: readonly ErrorCode[] = ["server_unreachable", "storage_unavailable", "rate_limited"];
/** Three missed keep-alives. A machine that lost its power or its network closes no connection. */
const SILENCE_LIMIT_MS = 45_000;

/** Ends with the event that finishes the run. A broken stream is reopened after the last event that arrived whole. */
export async function* followEvents(
  transport: Transport,
  path: string,
  { signal, retryDelaysMs = RETRY_DELAYS_MS }: FollowOptions,
): AsyncGenerator<RunEvent> {
  let lastId: string | undefined;
  for (let failures = 0; ; failures++) {
    try {
      const headers = { accept: "text/event-stream", "last-event-id": lastId };
      const text = transport.stream(path, { headers, signal, bodyTimeout: SILENCE_LIMIT_MS });
      for await (const message of parseEvents(text)) {
        lastId = message.id ?? lastId;
        failures = 0;
        const event = { event: message.event, data: dataOf(message) } as RunEvent;
        yield event;
        if (event.event === "run" && isFinished(event.data.status)) return;
      }
      throw new TunesmithError("server_unreachable", "The server stopped reporting before the run had finished.");
    } catch (error) {
      const pause = retryDelaysMs[failures];
      if (!PASSING.some((code) => hasCode(error, code)) || pause === undefined) throw error;
      await delay(pause, undefined, { signal });
    }
  }
}

export function dataOf({ data }: EventSourceMessage): object {
  const parsed = parseJson(data);
  if (isRecord(parsed)) return parsed;
  throw new TunesmithError("server_unreachable", "An event from the server is not a JSON object. Check the address.");
}

export async function* parseEvents(text: AsyncIterable<string>): AsyncGenerator<EventSourceMessage> {
  const messages: EventSourceMessage[] = [];
  const parser = createParser({ onEvent: (message) => messages.push(message) });
  for await (const chunk of text) {
    parser.feed(chunk);
    yield* messages.splice(0);
  }
}
