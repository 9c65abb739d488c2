import { isDeepStrictEqual } from "node:util";
import { TunesmithError } from "../../domain/errors.ts";
import type { TokenizerChanges } from "../../domain/models/tokenizer-changes.ts";
import type { TokenizerJson } from "./tokenizer-json.ts";

const RULES = ["normalizer", "pre_tokenizer", "post_processor", "decoder"];

/** Returns undefined if two tokenizers are the same. Throws if `own` gives any of `base`'s ids another meaning. */
export function compareTokenizers(base: TokenizerJson, own: TokenizerJson): TokenizerChanges | undefined {
  const [usual, spellings] = [spellingsOf(base), spellingsOf(own)];
  const ownAdded = new Set(own.added_tokens.map(({ id }) => id));
  for (const id of new Set([...usual.keys(), ...spellings.keys()])) {
    if (spellings.get(id) === usual.get(id) || (ownAdded.has(id) && !usual.has(id))) continue;
    const [is, was] = [spellings, usual].map((each) => JSON.stringify(each.get(id)) ?? "unused");
    throw new TunesmithError(
      "unsupported_model",
      `token ${id} is ${is} in its tokenizer, and ${was} in its base model's`,
    );
  }
  if (mergesOf(own) !== mergesOf(base)) {
    throw new TunesmithError("unsupported_model", "its tokenizer has other merges than its base model's");
  }

  const { vocab: _, merges: __, ...settings } = own.model;
  const baseAdded = new Map(base.added_tokens.map((token) => [token.id, token]));
  const changes: TokenizerChanges = {
    rules: changedKeys(base, own, RULES),
    model: changedKeys(base.model, settings, Object.keys(settings)),
    addedTokens: own.added_tokens.filter((token) => !isDeepStrictEqual(token, baseAdded.get(token.id))),
  };
  return Object.values(changes).some((part) => Object.keys(part).length > 0) ? changes : undefined;
}

function spellingsOf({ model: { vocab = {} }, added_tokens }: TokenizerJson): Map<number, string> {
  const spellings = new Map<number, string>();
  // A Unigram model lists its pieces with their scores, and other models map their pieces to ids.
  if (Array.isArray(vocab)) for (const [id, [piece]] of vocab.entries()) spellings.set(id, piece);
  else for (const [piece, id] of Object.entries(vocab ?? {})) spellings.set(id, piece);
  for (const { id, content } of added_tokens) spellings.set(id, content);
  return spellings;
}

/** Older files hold a merge as one string, and newer ones as a pair. */
function mergesOf({ model: { merges } }: TokenizerJson): string {
  if (!Array.isArray(merges)) return "";
  return merges.map((merge) => (Array.isArray(merge) ? merge.join(" ") : merge)).join("\n");
}

function changedKeys(
  base: Record<string, unknown>,
  own: Record<string, unknown>,
  keys: readonly string[],
): Record<string, unknown> {
  const changed = keys.filter((key) => !isDeepStrictEqual(own[key] ?? null, base[key] ?? null));
  return Object.fromEntries(changed.map((key) => [key, own[key] ?? null]));
}
