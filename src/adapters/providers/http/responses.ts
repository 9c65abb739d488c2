import { createParser } from "eventsource-parser";
import { isRecord } from "../../../domain/collections.ts";
import { messageOf } from "../../../domain/errors.ts";
import { ProviderError } from "../../../domain/models/provider-error.ts";
import { retryAfterMs } from "../../../domain/retry.ts";
import { parseJson } from "../../../domain/text/json.ts";
import type { OutboundResponse } from "../../shared/http-client.ts";
import { errorFromBody } from "../failures.ts";

const MAX_REPLY_CHARACTERS = 2 ** 28;
/** Network error codes that occur before any of the request has been sent. */
const NO_CONNECTION = new Set(["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN", "UND_ERR_CONNECT_TIMEOUT"]);

/** Yields each event of a stream, or the one JSON body. A server may answer a request for a stream with either. */
export async function* eventsOf(response: OutboundResponse): AsyncGenerator<unknown> {
  const type = String(response.headers["content-type"]);
  if (!type.includes("text/event-stream")) {
    const text = await wholeText(response);
    if (!type.includes("html")) return yield jsonOf(text);
    throw new ProviderError("answered with a web page. Check its base_url.", { retryable: false });
  }
  const pending: string[] = [];
  const parser = createParser({ onEvent: ({ data }) => pending.push(data) });
  for await (const text of decoded(response)) {
    parser.feed(text);
    for (const data of pending.splice(0)) if (data && data !== "[DONE]") yield jsonOf(data);
  }
}

/** Converts a response with a status of 300 or more to an error. */
export async function failureOf(response: OutboundResponse): Promise<ProviderError> {
  const { statusCode: status, headers } = response;
  const text = await wholeText(response).catch(() => "");
  if (status < 400) {
    return new ProviderError("redirects its API. Set base_url to the final address.", { status, retryable: false });
  }
  const body = parseJson(text);
  const error = isRecord(body) ? (body.error ?? body.detail ?? body) : text.trim() || "no reason given";
  const reported = errorFromBody(error, status);
  const waitMs = retryAfterMs(headers) ?? reported.retryAfterMs;
  // Only the body tells a rate limit from an account without credit, so for a 429 it overrides the x-should-retry
  // header.
  const advice = status === 429 && !reported.retryable ? "false" : headers["x-should-retry"];
  // OpenRouter sends Retry-After with a 402 only when calls in flight hold the credit, so such a 402 is retried.
  const retryable = advice ? advice === "true" : reported.retryable || (status === 402 && waitMs !== undefined);
  const hint = status === 404 ? " (Check the model's id, and base_url, which often ends in /v1.)" : "";
  return new ProviderError(reported.message + hint, {
    status: reported.status,
    retryable,
    retryAfterMs: waitMs,
    unserved: "turned_away",
  });
}

export function networkFailure(what: string, error: unknown): ProviderError {
  const code = String((error as NodeJS.ErrnoException | undefined)?.code);
  const unserved = NO_CONNECTION.has(code) ? "unreachable" : undefined;
  return new ProviderError(`${what} (${messageOf(error)}).`, { retryable: true, unserved });
}

function jsonOf(text: string): unknown {
  const json = parseJson(text);
  if (json !== undefined) return json;
  throw new ProviderError(`sent a reply that is not JSON: ${text.trim() || "it is empty."}`, { retryable: true });
}

async function wholeText(response: OutboundResponse): Promise<string> {
  let whole = "";
  for await (const text of decoded(response)) whole += text;
  return whole;
}

async function* decoded({ body }: OutboundResponse): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  let length = 0;
  try {
    for await (const bytes of body) {
      const text = decoder.decode(bytes, { stream: true });
      length += text.length;
      if (length > MAX_REPLY_CHARACTERS) break;
      yield text;
    }
  } catch (error) {
    throw networkFailure("broke off its reply", error);
  }
  if (length > MAX_REPLY_CHARACTERS) throw new ProviderError("sent a reply without end.", { retryable: false });
}
