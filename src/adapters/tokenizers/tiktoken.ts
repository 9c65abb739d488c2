import type { TokenizerJson } from "./tokenizer-json.ts";

const UPPER = String.raw`[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]`;
const LOWER = String.raw`[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]`;
const LEAD = String.raw`[^\r\n\p{L}\p{N}]?`;
const CONTRACTION = "(?i:'s|'t|'re|'ve|'m|'ll|'d)?";

/** The regular expression that splits text into words for Kimi, whose repositories have it only in Python code. */
const KIMI_WORD = [
  String.raw`[\p{Han}]+`,
  `${LEAD}${UPPER}*${LOWER}+${CONTRACTION}`,
  `${LEAD}${UPPER}+${LOWER}*${CONTRACTION}`,
  String.raw`\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`,
].join("|");

/** The number of ids after the last BPE rank that are control tokens, whether or not the config names them. */
const RESERVED_IDS = 256;

/** The printable character that byte-level vocabularies use for each byte. Unprintable bytes start at U+0100. */
export const BYTE_CHARACTERS = ((): string[] => {
  let spare = 256;
  const visible = (byte: number): boolean => (byte > 32 && byte < 127) || (byte > 160 && byte !== 173);
  return Array.from({ length: 256 }, (_, byte) => String.fromCharCode(visible(byte) ? byte : spare++));
})();

export type AddedTokens = Readonly<Record<string, { readonly content: string; readonly special: boolean }>>;

/** Converts Kimi's tiktoken.model to a tokenizer.json that gives the same ids. */
export function kimiTokenizerJson(rankFile: string, named: AddedTokens): TokenizerJson {
  const ranks = readRanks(rankFile);
  const reserved = Array.from({ length: RESERVED_IDS }, (_, i) => ranks.size + i);
  return {
    model: { type: "BPE", vocab: Object.fromEntries(ranks), merges: mergesOf(ranks), ignore_merges: true },
    added_tokens: reserved.map((id) => ({
      id,
      ...(named[id] ?? { content: `<|reserved_token_${id}|>`, special: true }),
    })),
    pre_tokenizer: {
      type: "Sequence",
      pretokenizers: [
        { type: "Split", pattern: { Regex: KIMI_WORD }, behavior: "Isolated", invert: false },
        { type: "ByteLevel", add_prefix_space: false, use_regex: false },
      ],
    },
    decoder: { type: "ByteLevel" },
  };
}

function readRanks(file: string): Map<string, number> {
  const ranks = new Map<string, number>();
  for (const [i, line] of file.split("\n").entries()) {
    if (!line.trim()) continue;
    const [, base64, rank] = /^([A-Za-z0-9+/]+=*)\s+(\d+)\s*$/.exec(line) ?? [];
    if (!base64) throw new Error(`line ${i + 1} is not a token in base64 and its rank`);
    let token = "";
    for (const byte of Buffer.from(base64, "base64")) token += BYTE_CHARACTERS[byte];
    ranks.set(token, Number(rank));
  }
  if (!BYTE_CHARACTERS.every((byte) => ranks.has(byte))) throw new Error("it does not have a token for every byte");
  return ranks;
}

/** Derives BPE merges. tiktoken merges any two neighbours that form a token, so every split of a token is one. */
function mergesOf(ranks: ReadonlyMap<string, number>): [string, string][] {
  const merges: [string, string][] = [];
  for (const [token] of [...ranks].sort(([, a], [, b]) => a - b)) {
    for (let cut = 1; cut < token.length; cut++) {
      const [left, right] = [token.slice(0, cut), token.slice(cut)];
      if (ranks.has(left) && ranks.has(right)) merges.push([left, right]);
    }
  }
  return merges;
}
