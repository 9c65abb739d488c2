/** llama.cpp reads no rules from a file. It has a fixed set of tokenizers, and a GGUF file names one of them. */

import { z } from "zod";
import { cannotExportGguf } from "../../../models/export.ts";

const stepSchema = z.looseObject({
  type: z.string(),
  pattern: z.object({ Regex: z.string().optional(), String: z.string().optional() }).optional(),
  get normalizers() {
    return z.array(stepSchema).optional();
  },
  get pretokenizers() {
    return z.array(stepSchema).optional();
  },
});
type Step = z.infer<typeof stepSchema>;

/** The vocabulary and the merges are large, and were checked when the tokenizer was loaded. */
export const bpeTokenizerSchema = z.object({
  normalizer: stepSchema.nullish(),
  pre_tokenizer: stepSchema.nullish(),
  added_tokens: z.array(z.object({ id: z.int(), content: z.string(), special: z.boolean().optional() })).default([]),
  model: z.object({
    type: z.literal("BPE").optional(),
    vocab: z.custom<Record<string, number>>(),
    merges: z
      .custom<(string | [string, string])[]>(Array.isArray)
      .transform((merges) => merges.map((merge) => (typeof merge === "string" ? merge : merge.join(" ")))),
    byte_fallback: z.boolean().nullish(),
    ignore_merges: z.boolean().nullish(),
    continuing_subword_prefix: z.literal("").nullish(),
    end_of_word_suffix: z.literal("").nullish(),
  }),
});
export type BpeTokenizer = z.infer<typeof bpeTokenizerSchema>;

/** Byte-level BPE with one of llama.cpp's pre-tokenizers, or SentencePiece's BPE, which writes a space as "▁". */
export type TokenizerKind = { readonly type: "bytes"; readonly pre: string } | { readonly type: "sentencepiece" };

const DIGITS = String.raw`\p{N}`;
const GPT2 = String.raw`'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`;

const CONTRACTION = "(?i:'s|'t|'re|'ve|'m|'ll|'d)";
const LEAD = String.raw`[^\r\n\p{L}\p{N}]?`;
const UPPER = String.raw`[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]`;
const LOWER = String.raw`[\p{Ll}\p{Lm}\p{Lo}\p{M}]`;
const SPACES = String.raw`\s*[\r\n]+|\s+(?!\S)|\s+`;

const LLAMA3 = String.raw`${CONTRACTION}|${LEAD}\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|${SPACES}`;
const QWEN2 = String.raw`${CONTRACTION}|${LEAD}\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|${SPACES}`;
const QWEN35 = String.raw`${CONTRACTION}|${LEAD}[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|${SPACES}`;
const TEKKEN = String.raw`${LEAD}${UPPER}*${LOWER}+|${LEAD}${UPPER}+${LOWER}*|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|${SPACES}`;
const GPT4O = String.raw`${LEAD}${UPPER}*${LOWER}+${CONTRACTION}?|${LEAD}${UPPER}+${LOWER}*${CONTRACTION}?|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|${SPACES}`;

/** The patterns that each pre-tokenizer splits by. With `ignoresMerges`, a word that is a token is never merged. */
const PRE_TOKENIZERS = [
  { pre: "gpt-2", splits: [GPT2], ignoresMerges: false },
  { pre: "smollm", splits: [DIGITS, GPT2], ignoresMerges: false },
  { pre: "llama-bpe", splits: [LLAMA3], ignoresMerges: true },
  { pre: "dbrx", splits: [LLAMA3], ignoresMerges: false },
  { pre: "qwen2", splits: [QWEN2], ignoresMerges: false },
  { pre: "qwen35", splits: [QWEN35], ignoresMerges: false },
  { pre: "tekken", splits: [TEKKEN], ignoresMerges: true },
  { pre: "gpt-4o", splits: [GPT4O], ignoresMerges: false },
];

/** Finds llama.cpp's tokenizer that has the same rules as this one, and throws if there is none. */
export function tokenizerKind({ normalizer, pre_tokenizer, model }: BpeTokenizer): TokenizerKind {
  // llama.cpp never normalizes, but nearly all text is in NFC already.
  const normalizers = stepsOf(normalizer).filter(({ type }) => type !== "NFC");
  const steps = stepsOf(pre_tokenizer);
  const all = [...normalizers, ...steps];
  if (model.byte_fallback && !model.ignore_merges && all.some(replacesSpaces) && all.every(isOfSentencePiece)) {
    return { type: "sentencepiece" };
  }
  if (normalizers.length === 0 && steps.at(-1)?.type === "ByteLevel") {
    const splits = steps.flatMap(splitsOf).join("\n");
    // Without merges every byte is a token, however the text is split.
    if (splits === "" && model.merges.length === 0 && !model.ignore_merges) return { type: "bytes", pre: "gpt-2" };
    const alike = PRE_TOKENIZERS.filter((each) => each.splits.join("\n") === splits);
    const same = alike.find(({ ignoresMerges }) => ignoresMerges === Boolean(model.ignore_merges));
    const found = same ?? (alike.length > 0 && mergesMakeEveryToken(model) ? alike[0] : undefined);
    if (found) return { type: "bytes", pre: found.pre };
  }
  const rules = all.map(({ type }) => type).join(", ") || "none";
  const known = PRE_TOKENIZERS.map(({ pre }) => pre).join(", ");
  throw cannotExportGguf(`its tokenizer's rules (${rules}) are not those of SentencePiece, nor of any of ${known}`);
}

function stepsOf(step: Step | null | undefined): Step[] {
  if (!step) return [];
  return (step.normalizers ?? step.pretokenizers)?.flatMap(stepsOf) ?? [step];
}

/** Returns the patterns whose matches a step makes into words. Any other step gives its name, which is no pattern. */
function splitsOf(step: Step): string[] {
  if (step.type === "ByteLevel" && step.add_prefix_space === false) return step.use_regex === false ? [] : [GPT2];
  if (step.type === "Digits" && step.individual_digits) return [DIGITS];
  // Keeping only the matches is the same as isolating them, if every character is in a match.
  const keepsMatches = step.behavior === "Removed" && step.invert === true && step.pattern?.Regex !== DIGITS;
  const isolates = step.type === "Split" && (step.behavior === "Isolated" || keepsMatches);
  return [(isolates && step.pattern?.Regex) || step.type];
}

function replacesSpaces(step: Step): boolean {
  if (step.type === "Metaspace") return step.replacement === "▁" && step.split === false;
  return step.type === "Replace" && step.pattern?.String === " " && step.content === "▁";
}

/** A space that the tokenizer puts before a text is written by the template, and no space is left to split at. */
function isOfSentencePiece(step: Step): boolean {
  if (step.type === "Prepend") return step.prepend === "▁";
  return replacesSpaces(step) || (step.type === "Split" && step.pattern?.String === " ");
}

/** Whether merging the characters of each token gives that token. If so, `ignore_merges` makes no difference. */
function mergesMakeEveryToken({ vocab, merges }: BpeTokenizer["model"]): boolean {
  const ranks = new Map(merges.map((merge, rank) => [merge, rank]));
  return Object.keys(vocab).every((token) => {
    const parts = [...token];
    // A control token is in the vocabulary of some tokenizers, and is never one word.
    if (/^<\|.+\|>$/.test(token)) return true;
    while (parts.length > 1) {
      const pairRanks = parts.slice(1).map((right, i) => ranks.get(`${parts[i]} ${right}`) ?? Infinity);
      const best = pairRanks.indexOf(Math.min(...pairRanks));
      if (pairRanks[best] === Infinity) return false;
      parts.splice(best, 2, `${parts[best]}${parts[best + 1]}`);
    }
    return true;
  });
}
