/** What the domain is given for work that a user's input could keep busy for years, such as matching a pattern. */

/**
 * Calls `work` in another process, and resolves with undefined if it takes longer than `timeoutMs`. Calls with the
 * same first argument run one at a time. The function must be listed in `src/app/process-pool/pooled-functions.ts`.
 */
export type RunInPool = <Args extends unknown[], Result>(
  work: (...args: Args) => Result,
  args: Args,
  options: { timeoutMs: number; signal?: AbortSignal },
) => Promise<Result | undefined>;

export type JsonSchema = Readonly<Record<string, unknown>>;

/** `text` is the JSON as it was written, without any fence. */
export type JsonCheckResult = { readonly json: unknown; readonly text: string } | { readonly fault: string };

/** Reads a text as JSON, bare or in a code fence, and checks it. Rejects with `invalid_data` if that takes too long. */
export type CheckJson = (schema: JsonSchema, text: string, signal?: AbortSignal) => Promise<JsonCheckResult>;
