/** One reply to a request. A request is asked again, as a further take, only while no take will do. */
export interface Attempt {
  readonly text: string;
  readonly finishReason: string;
  readonly usage: { readonly outputTokens: number } | null;
  readonly maxTokens?: number;
}

/** Why a reply must not become data. */
export function flawOf({ text, finishReason, maxTokens }: Attempt): string | undefined {
  if (finishReason === "length") return `was cut off${maxTokens ? ` at ${maxTokens} tokens` : ""}. Raise max_tokens.`;
  if (finishReason === "refusal") return "was a refusal.";
  return text === "" ? "was empty." : undefined;
}

/** Whether the model could have given this whole reply under another token limit. */
export function servesLimit(take: Attempt, maxTokens: number | undefined): boolean {
  if (flawOf(take) !== undefined) return false;
  if (maxTokens === undefined || maxTokens === take.maxTokens) return true;
  return (take.usage?.outputTokens ?? take.maxTokens ?? Number.POSITIVE_INFINITY) <= maxTokens;
}
