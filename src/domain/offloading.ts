/** Functions that let the domain run work of unbounded cost, such as a user's regex, in another process. */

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

/** Either the parsed JSON with its source text, less any code fence, or the reason why the text was rejected. */
export type JsonCheckResult = { readonly json: unknown; readonly text: string } | { readonly fault: string };

/** Validates JSON text, which may be in a code fence, against a schema. Rejects with `invalid_data` on a timeout. */
export type JsonSchemaChecker = (schema: JsonSchema, text: string, signal?: AbortSignal) => Promise<JsonCheckResult>;
