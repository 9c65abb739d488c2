import { createParser, type EventSourceMessage } from "eventsource-parser";
import { isRecord } from "../../domain/collections.ts";
import { type ErrorCode, hasCode, TunesmithError } from "../../domain/errors.ts";
import { isFinished } from "../../domain/runs/kind-names.ts";
import type { RunEvent } from "../../domain/runs/run.ts";
import { parseJson } from "../../domain/text/json.ts";
import { type ApiTransport, sleep } from "./transport.ts";

export interface FollowOptions {
  readonly signal?: AbortSignal;
  /** The delay before each attempt to reconnect. Receiving an event resets the count of attempts. */
  readonly retryDelaysMs?: readonly number[];
}

/** The delays add up to about half a minute, which is long enough for a server to restart. */
const RETRY_DELAYS_MS = [100, 500, 1000, 2000, 4000, 8000, 15_000];
const TRANSIENT_CODES: readonly ErrorCode[] = ["server_unreachable", "storage_unavailable", "rate_limited"];
/** The time of three keep-alives. A server that loses power or its network never closes the connection. */
const SILENCE_LIMIT_MS = 45_000;

/** Yields a run's events until the run finishes. A broken stream is resumed after the last complete event. */
export async function* followEvents(
  transport: ApiTransport,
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
      if (!TRANSIENT_CODES.some((code) => hasCode(error, code)) || pause === undefined) throw error;
      await sleep(pause, signal);
    }
  }
}

export interface StreamedChatReply {
  readonly text: string;
  readonly reasoning: string;
  readonly finish_reason: string | null;
  readonly usage: { prompt_tokens: number; completion_tokens: number; cost?: number } | null;
}

export type OnChatText = (text: string, type: "text" | "reasoning") => void;

interface ChatCompletionChunk {
  readonly choices?: { delta: { content?: string; reasoning_content?: string }; finish_reason: string | null }[];
  readonly usage?: StreamedChatReply["usage"];
  readonly error?: { code: ErrorCode; message: string };
}

/** Joins the chunks of a streamed chat completion into one reply. Only the first choice is read. */
export async function readChatStream(stream: AsyncIterable<string>, onText?: OnChatText): Promise<StreamedChatReply> {
  let reply: StreamedChatReply = { text: "", reasoning: "", finish_reason: null, usage: null };
  for await (const event of parseEvents(stream)) {
    if (event.data === "[DONE]") return reply;
    const { choices, usage, error }: ChatCompletionChunk = dataOf(event);
    const choice = choices?.[0];
    if (error) throw new TunesmithError(error.code, error.message);
    const { content = "", reasoning_content = "" } = choice?.delta ?? {};
    if (reasoning_content) onText?.(reasoning_content, "reasoning");
    if (content) onText?.(content, "text");
    reply = {
      text: reply.text + content,
      reasoning: reply.reasoning + reasoning_content,
      finish_reason: choice?.finish_reason ?? reply.finish_reason,
      usage: usage ?? reply.usage,
    };
  }
  throw new TunesmithError("server_unreachable", "The server stopped before the reply was complete.");
}

function dataOf({ data }: EventSourceMessage): object {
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
