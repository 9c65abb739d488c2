import { z } from "zod";
import { isRecord } from "../../domain/collections.ts";
import { ProviderError } from "../../domain/models/provider-error.ts";
import type { FinishReason } from "../../ports/chat-model.ts";

const MAX_MESSAGE = 1000;

/** Errors that arrive inside a 200 carry a name in place of a status. */
const STATUS_OF_NAME: Readonly<Record<string, number>> = {
  invalid_request_error: 400,
  context_length_exceeded: 400,
  authentication_error: 401,
  invalid_api_key: 401,
  billing_error: 402,
  permission_error: 403,
  not_found_error: 404,
  request_too_large: 413,
  rate_limit_error: 429,
  rate_limit_exceeded: 429,
  timeout_error: 504,
  overloaded_error: 529,
};

/** OpenAI's and Anthropic's names for a 429 that no wait will mend, since the account has nothing left to spend. */
const NOTHING_LEFT = /^(insufficient_quota|credit_balance_exhausted|\w+_(spend|usage)_limit_(exceeded|reached))$/;

const optionalText = z.string().optional();
const detailSchema = z.object({
  /** Anthropic's. The others are Gemini's. */
  error_code: optionalText,
  reason: optionalText,
  retryDelay: optionalText,
  violations: z.array(z.object({ quotaId: optionalText })).optional(),
});

const errorSchema = z.object({
  message: z.string().catch(""),
  code: z.union([z.number(), z.string()]).catch(""),
  type: z.string().catch(""),
  details: z.union([z.array(detailSchema), detailSchema.transform((detail) => [detail])]).catch([]),
  /** OpenRouter's. */
  metadata: z.object({ raw: optionalText, flagged_input: optionalText }).catch({}),
});

export function isTransient(status: number): boolean {
  return [408, 409, 429].includes(status) || status >= 500;
}

/** From the `error` of any provider's body or event, be it an object or a string. */
export function errorFromBody(error: unknown, httpStatus?: number): ProviderError {
  const { message, code, type, details, metadata } = errorSchema.parse(isRecord(error) ? error : { message: error });
  const ownStatus = Number(code) >= 400 && Number(code) < 600 ? Number(code) : undefined;
  const exhausted =
    [code, type, details[0]?.error_code].some((name) => NOTHING_LEFT.test(String(name))) ||
    details.some(({ violations }) => violations?.some(({ quotaId }) => quotaId?.includes("PerDay")));
  let status = httpStatus ?? ownStatus ?? (exhausted ? 429 : (STATUS_OF_NAME[code] ?? STATUS_OF_NAME[type] ?? 500));
  // Gemini blames the request (400) for a bad key, and OpenRouter blames the key (403) for one flagged prompt.
  if (details.some(({ reason }) => reason === "API_KEY_INVALID")) status = 401;
  if (metadata.flagged_input !== undefined) status = 400;
  const delay = details.find(({ retryDelay }) => retryDelay)?.retryDelay;
  const said = [message || JSON.stringify(error), metadata.raw].filter(Boolean).join(": ");
  const what = exhausted ? "says that the account's credit or quota is used up" : `failed with status ${status}`;
  return new ProviderError(`${what}: ${said}`, {
    status,
    retryable: isTransient(status) && !exhausted,
    retryAfterMs: Number.parseFloat(delay ?? "") * 1000 || undefined,
  });
}

/** Providers add reasons over time. One that is not in the table is a failed attempt, never a finished answer. */
export function finishReasonIn(known: Readonly<Record<string, FinishReason>>, reason: string): FinishReason {
  const finishReason = Object.hasOwn(known, reason) ? known[reason] : undefined;
  if (finishReason) return finishReason;
  throw new ProviderError(`ended its reply with "${reason}", which is not a finished answer.`, { retryable: true });
}

export function throwIfReported(event: unknown): void {
  if (isRecord(event) && event.error) throw errorFromBody(event.error);
}

export function parseWire<Schema extends z.ZodType>(schema: Schema, event: unknown): z.output<Schema> {
  const { data, error } = schema.safeParse(event);
  if (!error) return data;
  const where = error.issues[0]?.path.join(".") || "its top level";
  throw new ProviderError(`sent a reply of an unknown shape, at ${where}. Check its type.`, { retryable: false });
}

export interface ErrorContext {
  readonly name: string;
  readonly secrets: readonly string[];
  /** What to say of a 401. */
  readonly unauthorized: string;
}

/** Every failure leaves an adapter through here, as a new error: the old one's text and stack may quote a key. */
export function redactedError(error: ProviderError, { name, secrets, unauthorized }: ErrorContext): ProviderError {
  const spellings = secrets.flatMap((key) => [key, encodeURIComponent(key), JSON.stringify(key).slice(1, -1)]);
  const what = spellings.reduce((text, key) => text.replaceAll(key, "[key]"), error.message).slice(0, MAX_MESSAGE);
  return new ProviderError(
    `The provider "${name}" ${error.status === 401 ? `${unauthorized}. It ${what}` : what}`,
    error,
  );
}
