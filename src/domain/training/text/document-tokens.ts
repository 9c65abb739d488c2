import { sharedPrefixLength, type Tokens } from "../../chat/tokens.ts";
import type { ModelChatFormat } from "../../models/model-format.ts";
import type { ModelProfile } from "../../models/model-profile.ts";

/** The tokens that surround each document in a model's pre-training. */
export interface DocumentMarks {
  /** The BOS token, for a model that expects one at the start of its input. */
  readonly start: number | undefined;
  readonly end: Tokens;
}

/** How the model families spell the end of a document. */
const DOCUMENT_ENDS = ["<|endoftext|>", "<|end_of_text|>", "<eos>", "</s>", "[EOS]"];

/**
 * An instruct model's EOS usually ends a turn, and training it after each document would change when the model stops a
 * reply. So the token that ended documents in pre-training is used wherever the vocabulary still has it.
 */
export function documentMarks(profile: ModelProfile): DocumentMarks {
  const { tokenizer, namedTokens, bosId, eosIds, addsBos, chatTemplate } = profile;
  const known = DOCUMENT_ENDS.filter((spelling) => tokenizer.controlTokens.has(spelling));
  const spelling = known.find((each) => each === namedTokens.eos_token) ?? known[0];
  const end = spelling === undefined ? eosIds[0] : tokenizer.controlTokens.get(spelling);
  // Having a BOS token is not enough: SmolLM2-Instruct gives that name to the token that opens a turn.
  const expectsBos = addsBos || chatTemplate?.default.includes("bos_token");
  return {
    start: expectsBos && bosId !== end ? bosId : undefined,
    end: end === undefined ? tokenizer.encodePlain("\n\n") : [end],
  };
}

/** The most characters that are tokenized in one call, which bounds that call's time and memory. */
export const PIECE_LENGTH = 200_000;

export interface TextPiece {
  readonly text: string;
  /** Whether an earlier piece of the same document comes before it. */
  readonly continues: boolean;
}

/** Cuts a long text before a space between two words, where tokenizers begin a new token anyway. */
export function* piecesOf(text: string, length = PIECE_LENGTH): Generator<TextPiece> {
  for (let from = 0; from < text.length; ) {
    const to = from + length < text.length ? from + lastCut(text.slice(from, from + length)) : text.length;
    yield { text: text.slice(from, to), continues: from > 0 };
    from = to;
  }
}

function lastCut(text: string): number {
  for (let at = text.lastIndexOf(" "); at > 0; at = text.lastIndexOf(" ", at - 1)) {
    if (/\S \S/.test(text.slice(at - 1, at + 2))) return at;
  }
  return /[\ud800-\udbff]$/.test(text) ? text.length - 1 : text.length;
}

/** Tokenizes pieces of a user's documents. Control tokens that are typed in them stay text. */
export function tokenizePieces(
  { profile: { tokenizer } }: Pick<ModelChatFormat, "profile">,
  pieces: readonly TextPiece[],
): number[][] {
  const lead = tokenizer.encodePlain("\n");
  return pieces.map(({ text, continues }) => {
    if (!continues) return tokenizer.encodePlain(text);
    // SentencePiece puts a space before any text. A line break takes that space, and is then removed.
    const tokens = tokenizer.encodePlain(`\n${text}`);
    return sharedPrefixLength(tokens, lead) === lead.length ? tokens.slice(lead.length) : tokenizer.encodePlain(text);
  });
}
