/**
 * How the tokenizer.json beside a PEFT adapter differs from its base model's, which has the same vocabulary and merges.
 * Differences are common, because transformers rebuilds a tokenizer's rules from its class before it saves them.
 */
export interface TokenizerChanges {
  /** The top-level keys that are replaced, such as `pre_tokenizer`. */
  readonly rules: Readonly<Record<string, unknown>>;
  /** The keys of `model` that are replaced, such as `byte_fallback`. */
  readonly model: Readonly<Record<string, unknown>>;
  /** The entries of `added_tokens` that are new or different. */
  readonly addedTokens: readonly { readonly id: number }[];
}

export function withTokenizerChanges<Json extends Record<string, unknown>>(
  json: Json,
  changes?: TokenizerChanges,
): Json {
  if (!changes) return json;
  const added = [...((json.added_tokens ?? []) as TokenizerChanges["addedTokens"]), ...changes.addedTokens];
  return {
    ...json,
    ...changes.rules,
    model: { ...(json.model as object), ...changes.model },
    added_tokens: [...new Map(added.map((token) => [token.id, token])).values()],
  };
}
