import { TensorProto_DataType as DataType } from "onnx-buf";
import {
  CHARACTER_MULTIPLIER,
  CODE_POINT_LIMIT,
  characterCode,
  FIRST_CHARACTER_KEY,
  KEY_SHIFT,
  type NgramSettings,
  SPACE_CODE,
  WORD_MULTIPLIER,
} from "../../../domain/tuning/ngrams/ngram-keys.ts";
import type { TfIdfTensors } from "../../../domain/tuning/ngrams/tf-idf.ts";
import { type GraphBuilder, int64Tensor, stringTensor } from "./graph-builder.ts";

/** As the end of a slice, this is past the end of any text. */
const END = 2 ** 31;

/** Repeats `TfIdf.vector` in ONNX operators, and returns the n-grams' positions in the vocabulary and their values. */
export function tfIdfGraph(
  g: GraphBuilder,
  text: string,
  settings: NgramSettings,
  { ngram_keys, ngram_idf }: TfIdfTensors,
): { ids: string; values: string } {
  const size = ngram_keys.data.length;
  const float = (value: string): string => g.op("Cast", [value], { to: DataType.FLOAT });
  // Every unknown n-gram is counted at one extra position, which is then cut off.
  const allIds = g.op("ai.onnx.ml.LabelEncoder", [ngramKeys(g, text, settings)], {
    keys_tensor: { tensor: int64Tensor([...ngram_keys.data, -1]) },
    values_tensor: { tensor: int64Tensor(Int32Array.from({ length: size + 1 }, (_, id) => id)) },
    default_tensor: { tensor: int64Tensor([size]) },
  });
  const ones = g.op("Expand", [g.float(1), g.op("Shape", [allIds])]);
  const allCounts = g.op("ScatterElements", [g.op("ConstantOfShape", [[size + 1]]), allIds, ones], {
    reduction: "add",
  });
  const ids = positionsOf(g, slice(g, allCounts, 0, size));

  const frequencies = g.op("Add", [g.op("Log", [g.op("Gather", [allCounts, ids])]), g.float(1)]);
  const weights = g.op("Mul", [frequencies, g.op("Gather", [g.floats(ngram_idf), ids])]);
  const isWord = g.op("Less", [ids, ngram_keys.data.filter((key) => key < FIRST_CHARACTER_KEY).length]);
  const normOf = (mask: string): string => g.op("ReduceL2", [g.op("Mul", [weights, float(mask)])]);
  const norms = g.op("Where", [isWord, normOf(isWord), normOf(g.op("Not", [isWord]))]);
  return { ids, values: g.op("Div", [weights, norms]) };
}

function ngramKeys(g: GraphBuilder, text: string, { characterSizes, maxCharacters }: NgramSettings): string {
  const codes = characterCodes(g, text, maxCharacters);
  const words = wordHashes(g, codes, maxCharacters);
  const pairs = g.op("Add", [g.op("Mul", [slice(g, words, 0, -1), WORD_MULTIPLIER]), slice(g, words, 1, END)]);
  const keys = [words, low32(g, pairs)].map((hashes) => g.op("Div", [hashes, 2 ** KEY_SHIFT]));
  // The hashes of each size extend those of the size before by one character.
  let hashes = low32(g, g.op("Mul", [codes, CHARACTER_MULTIPLIER]));
  for (let size = 1; size <= (characterSizes.at(-1) ?? 0); size++) {
    if (size > 1) {
      const sums = g.op("Add", [slice(g, hashes, 0, -1), slice(g, codes, size - 1, END)]);
      hashes = low32(g, g.op("Mul", [sums, CHARACTER_MULTIPLIER]));
    }
    if (!characterSizes.includes(size)) continue;
    keys.push(g.op("Add", [g.op("Div", [hashes, 2 ** KEY_SHIFT]), FIRST_CHARACTER_KEY]));
  }
  return g.op("Concat", keys, { axis: 0 });
}

function characterCodes(g: GraphBuilder, text: string, maxCharacters: number): string {
  const characters: string[] = [];
  const codesOfCharacters: number[] = [];
  for (let codePoint = 0; codePoint < CODE_POINT_LIMIT; codePoint++) {
    if (characterCode(codePoint) === SPACE_CODE) continue;
    characters.push(String.fromCodePoint(codePoint));
    codesOfCharacters.push(characterCode(codePoint));
  }
  const spaced = g.op("StringConcat", [g.constant(stringTensor([" "])), text]);
  // An empty separator splits the text into its code points.
  const split = g.op("com.microsoft.Tokenizer", [spaced], { mark: 0, mincharnum: 1, pad_value: " ", separators: [""] });
  const read = g.op("ai.onnx.ml.LabelEncoder", [slice(g, g.op("Reshape", [split, [-1]]), 0, 1 + maxCharacters)], {
    keys_strings: characters,
    values_tensor: { tensor: int64Tensor(codesOfCharacters) },
    default_tensor: { tensor: int64Tensor([SPACE_CODE]) },
  });
  const codes = g.op("Concat", [read, [SPACE_CODE]], { axis: 0 });
  const before = g.op("Concat", [[0], read], { axis: 0 });
  const isExtraSpace = g.op("And", [g.op("Equal", [codes, SPACE_CODE]), g.op("Equal", [before, SPACE_CODE])]);
  return g.op("Compress", [codes, g.op("Not", [isExtraSpace])], { axis: 0 });
}

function wordHashes(g: GraphBuilder, codes: string, maxCharacters: number): string {
  const int = (value: string): string => g.op("Cast", [value], { to: DataType.INT64 });
  const before = g.op("Concat", [[SPACE_CODE], slice(g, codes, 0, -1)], { axis: 0 });
  const isInWord = g.op("Not", [g.op("Equal", [codes, SPACE_CODE])]);
  const eitherIsOdd = g.op("Greater", [g.op("Add", [g.op("Mod", [codes, 2]), g.op("Mod", [before, 2])]), 0]);
  const isStart = g.op("And", [isInWord, g.op("Or", [g.op("Equal", [before, SPACE_CODE]), eitherIsOdd])]);

  const positions = g.op("Range", [0, g.op("Size", [codes]), 1]);
  const starts = g.op("Concat", [[0], positionsOf(g, isStart)], { axis: 0 });
  const wordNumbers = g.op("CumSum", [int(isStart), 0]);
  const places = g.op("Sub", [positions, g.op("Gather", [starts, wordNumbers])]);
  const powers = [CHARACTER_MULTIPLIER];
  while (powers.length < maxCharacters + 2) powers.push(Math.imul(powers.at(-1)!, CHARACTER_MULTIPLIER) >>> 0);
  const terms = low32(g, g.op("Mul", [g.op("Mul", [codes, int(isInWord)]), g.op("Gather", [powers, places])]));
  // Words are numbered from 1, so the sum at position 0 is that of the leading space.
  const sums = g.op("ScatterElements", [g.op("Mul", [starts, 0]), wordNumbers, terms], { reduction: "add" });
  return low32(g, slice(g, sums, 1, END));
}

function slice(g: GraphBuilder, vector: string, start: number, end: number): string {
  return g.op("Slice", [vector, [start], [end]]);
}

function low32(g: GraphBuilder, value: string): string {
  return g.op("Mod", [value, 2 ** 32]);
}

/** The positions at which a vector is not zero. */
function positionsOf(g: GraphBuilder, vector: string): string {
  return g.op("Squeeze", [g.op("NonZero", [vector]), [0]]);
}
