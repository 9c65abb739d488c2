import * as library from "@huggingface/tokenizers";
import { z } from "zod";
import { spellingPattern } from "../../domain/chat/tokens.ts";
import { memoized } from "./memo.ts";
import type { TokenizerJson, TokenizerPipeline } from "./tokenizer-json.ts";

const WORD_MEMO = { entries: 100_000, longestText: 64 };

/** The default word split of a ByteLevel step. The library's version wrongly uses JavaScript's whitespace class. */
const GPT2_SPLIT = {
  type: "Split",
  pattern: { Regex: String.raw`'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+` },
  behavior: "Isolated",
  invert: false,
};

const sequenceSchema = z.object({ type: z.literal("Sequence"), pretokenizers: z.array(z.unknown()) });
const byteLevelSchema = z.object({
  type: z.literal("ByteLevel"),
  add_prefix_space: z.literal(false),
  use_regex: z.boolean().default(true),
});
const noNormalizerSchema = z.object({ normalizers: z.tuple([]) }).nullish();

interface PreTokenizer {
  pre_tokenize_text(text: string): string[];
}

/** The tokenizer library exports these classes, but their type declarations do not resolve under NodeNext. */
const { ByteLevelPreTokenizer, SequencePreTokenizer } = library as unknown as {
  ByteLevelPreTokenizer: new (config: { use_regex: boolean }) => (word: string) => string[];
  SequencePreTokenizer: new (config: { pretokenizers: unknown[] }) => { tokenizers: PreTokenizer[] };
};

/**
 * Returns a fast encoder for byte-level BPE, which nearly all recent models use, or undefined for other tokenizers. It
 * caches the merges of each distinct word. `unquote` is applied after added tokens have been matched.
 */
export function byteLevelEncoder(
  json: TokenizerJson,
  pipeline: TokenizerPipeline,
  unquote: (text: string) => string,
): ((text: string) => number[]) | undefined {
  const steps = sequenceSchema.safeParse(json.pre_tokenizer).data?.pretokenizers ?? [json.pre_tokenizer];
  const byteLevel = byteLevelSchema.safeParse(steps.at(-1)).data;
  if (!byteLevel || json.model.type !== "BPE" || json.model.fuse_unk || !addedTokensAreLiteral(json)) return undefined;

  const pretokenizers = [...steps.slice(0, -1), ...(byteLevel.use_regex ? [GPT2_SPLIT] : [])];
  const cuts = new SequencePreTokenizer({ pretokenizers }).tokenizers;
  const asBytes = new ByteLevelPreTokenizer({ use_regex: false });
  const idsOf = memoized(
    (word) => pipeline.model(asBytes(word)).flatMap((token) => pipeline.token_to_id(token) ?? []),
    WORD_MEMO,
  );
  const addedIds = new Map(json.added_tokens.map(({ content, id }) => [content, id]));
  const addedToken = new RegExp(`(${spellingPattern(addedIds.keys()).source})`);

  // Ids are appended to one array, because flatMap took most of the remaining encoding time.
  function append(ids: number[], text: string, depth: number): void {
    const cut = cuts[depth];
    if (cut) for (const piece of cut.pre_tokenize_text(text)) append(ids, piece, depth + 1);
    else for (const id of idsOf(text)) ids.push(id);
  }

  return (text) => {
    const ids: number[] = [];
    for (const section of text.split(addedToken)) {
      const id = addedIds.get(section);
      if (id !== undefined) ids.push(id);
      else if (section) append(ids, unquote(pipeline.normalizer?.(section) ?? section), 0);
    }
    return ids;
  };
}

/** False if any added token strips adjacent spaces, or is matched only after the text is normalized. */
function addedTokensAreLiteral({ added_tokens, normalizer }: TokenizerJson): boolean {
  const normalizes = !noNormalizerSchema.safeParse(normalizer).success;
  return added_tokens.every(
    ({ lstrip, rstrip, special, normalized = !special }) => !lstrip && !rstrip && !(normalized && normalizes),
  );
}
