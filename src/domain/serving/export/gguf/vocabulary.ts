import { cannotExportGguf } from "../../../models/export.ts";
import { type TokenizerChanges, withTokenizerChanges } from "../../../models/tokenizer-changes.ts";
import { type EncodedMetadata, encodeMetadata, type Metadata } from "./header.ts";
import { type BpeTokenizer, bpeTokenizerSchema, tokenizerKind } from "./tokenizer-kind.ts";

export interface VocabularySettings {
  /** The model's architecture in llama.cpp. */
  readonly architecture: string;
  /** The rows of the model's embedding, which may be more or fewer than the tokenizer's tokens. */
  readonly size: number;
  /** A token to leave out of the vocabulary, so that llama.cpp drops its text. */
  readonly droppedToken?: number;
  readonly changes?: TokenizerChanges;
}

const TOKEN_TYPES = { normal: 1, control: 3, userDefined: 4, unused: 5, byte: 6 } as const;

const FALLBACK_BYTE = /^<0x[0-9A-F]{2}>$/;
/** Gemma 4's special tokens inside a reply. llama.cpp hides control tokens, and has to see these to parse a reply. */
const VISIBLE = /^<(\|(channel|tool_call|tool_response|"\|)|(channel|tool_call|tool_response)\|)>$/;

/** Converts tokenizer.json to GGUF's metadata. That takes seconds for a large vocabulary, so call it in the pool. */
export function ggufVocabulary(settings: VocabularySettings, tokenizerJson: Uint8Array): EncodedMetadata {
  const json = withTokenizerChanges(JSON.parse(new TextDecoder().decode(tokenizerJson)), settings.changes);
  const tokenizer = bpeTokenizerSchema.safeParse(json).data;
  if (!tokenizer) throw cannotExportGguf("its tokenizer is not plain BPE");
  const kind = tokenizerKind(tokenizer);
  const { tokens, types } = tokenTable(tokenizer, settings, kind.type === "sentencepiece");
  const merges = { "tokenizer.ggml.merges": { strings: tokenizer.model.merges } };

  let model: Metadata;
  if (kind.type === "bytes") model = { "tokenizer.ggml.model": "gpt2", "tokenizer.ggml.pre": kind.pre, ...merges };
  else if (settings.architecture === "gemma4") model = { "tokenizer.ggml.model": "gemma4", ...merges };
  else model = { "tokenizer.ggml.model": "llama", "tokenizer.ggml.scores": { floats: scoresOf(tokens, tokenizer) } };
  return encodeMetadata({
    ...model,
    "tokenizer.ggml.tokens": { strings: tokens },
    "tokenizer.ggml.token_type": { integers: types },
    // The chat template writes any space that the tokenizer would add.
    "tokenizer.ggml.add_space_prefix": false,
  });
}

/** Lists a spelling and a type for every id. llama.cpp aborts if two ids have the same spelling. */
function tokenTable(
  { model, added_tokens }: BpeTokenizer,
  { size, droppedToken }: VocabularySettings,
  isSentencePiece: boolean,
): { tokens: string[]; types: number[] } {
  const tokens = Array.from({ length: size }, (_, id) => `[PAD${id}]`);
  const types: number[] = Array(size).fill(TOKEN_TYPES.unused);
  function put(id: number, token: string, type: number): void {
    if (id >= size || id === droppedToken) return;
    [tokens[id], types[id]] = [token, type];
  }

  const added = new Map(added_tokens.map((token) => [token.content, token]));
  for (const [token, id] of Object.entries(model.vocab)) {
    const isByte = isSentencePiece && FALLBACK_BYTE.test(token);
    if (!added.has(token)) put(id, token, isByte ? TOKEN_TYPES.byte : TOKEN_TYPES.normal);
  }
  for (const { id, content, special } of added.values()) {
    // Gemma adds its runs of whitespace, which the merges make too. If they were not normal tokens, "▁" would not be
    // read as a space, and Ollama would cut a run into the shortest of them.
    if (isSentencePiece && /^[▁\n\t]+$/.test(content)) put(id, content, TOKEN_TYPES.normal);
    else put(id, content, special && !VISIBLE.test(content) ? TOKEN_TYPES.control : TOKEN_TYPES.userDefined);
  }
  return { tokens, types };
}

/**
 * SentencePiece has no list of merges, and joins the pair that makes the token with the highest score. So a token's
 * score is minus the rank of the first merge that makes it.
 */
function scoresOf(tokens: readonly string[], { model: { merges } }: BpeTokenizer): number[] {
  const ranks = new Map(merges.map((merge, rank) => [merge.replace(" ", ""), rank] as const).reverse());
  return tokens.map((token) => -(ranks.get(token) ?? merges.length));
}
