import { z } from "zod";
import { isRecord } from "../../domain/collections.ts";
import { ProviderError } from "../../domain/models/provider-error.ts";
import { isRetryableStatus } from "../../domain/retry.ts";
import type { FinishReason } from "../../ports/chat-model.ts";

const MAX_MESSAGE = 1000;

/** The HTTP status for each error name. An error inside a 200 response has a name but no status. */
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

/**
 * OpenAI's and Anthropic's error names for a 429 that means the account is out of credit, so that retrying is useless.
 */
const QUOTA_EXHAUSTED = /^(insufficient_quota|credit_balance_exhausted|\w+_(spend|usage)_limit_(exceeded|reached))$/;

const optionalText = z.string().optional();
const detailSchema = z.object({
  /** `error_code` is Anthropic's field, and the others are Gemini's. */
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
  /** Only OpenRouter sends `metadata`. */
  metadata: z.object({ raw: optionalText, flagged_input: optionalText }).catch({}),
});

/** Converts the `error` field of any provider's response body or stream event, which may be an object or a string. */
export function errorFromBody(error: unknown, httpStatus?: number): ProviderError {
  const { message, code, type, details, metadata } = errorSchema.parse(isRecord(error) ? error : { message: error });
  const ownStatus = Number(code) >= 400 && Number(code) < 600 ? Number(code) : undefined;
  const exhausted =
    [code, type, details[0]?.error_code].some((name) => QUOTA_EXHAUSTED.test(String(name))) ||
    details.some(({ violations }) => violations?.some(({ quotaId }) => quotaId?.includes("PerDay")));
  let status = httpStatus ?? ownStatus ?? (exhausted ? 429 : (STATUS_OF_NAME[code] ?? STATUS_OF_NAME[type] ?? 500));
  // Two statuses are corrected: Gemini answers 400 for a bad key, and OpenRouter answers 403 for one flagged prompt.
  if (details.some(({ reason }) => reason === "API_KEY_INVALID")) status = 401;
  if (metadata.flagged_input !== undefined) status = 400;
  const delay = details.find(({ retryDelay }) => retryDelay)?.retryDelay;
  const said = [message || JSON.stringify(error), metadata.raw].filter(Boolean).join(": ");
  const what = exhausted ? "says that the account's credit or quota is used up" : `failed with status ${status}`;
  return new ProviderError(`${what}: ${said}`, {
    status,
    retryable: isRetryableStatus(status) && !exhausted,
    retryAfterMs: Number.parseFloat(delay ?? "") * 1000 || undefined,
  });
}

/**
 * Providers add finish reasons over time, so an unknown one counts as a failed attempt rather than a finished reply.
 */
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
  /** The advice to give when the provider answers 401. */
  readonly unauthorized: string;
}

/**
 * Adds the provider's name to an error and removes secrets from it. Every provider error must pass through here. A new
 * error is made, because the original's message and stack may quote a key.
 */
export function redactedError(error: ProviderError, { name, secrets, unauthorized }: ErrorContext): ProviderError {
  const spellings = secrets.flatMap((key) => [key, encodeURIComponent(key), JSON.stringify(key).slice(1, -1)]);
  const what = spellings.reduce((text, key) => text.replaceAll(key, "[key]"), error.message).slice(0, MAX_MESSAGE);
  return new ProviderError(
    `The provider "${name}" ${error.status === 401 ? `${unauthorized}. It ${what}` : what}`,
    error,
  );
}
