import { describe, expect, test } from "vitest";
import { JsonTokenizer } from "../../../src/adapters/tokenizers/json-tokenizer.ts";
import { range } from "../../../src/domain/collections.ts";
import { rawTextColumn } from "../../../src/domain/data/datasets/likely-columns.ts";
import { Pcg64 } from "../../../src/domain/random.ts";
import { summarise } from "../../../src/domain/statistics/intervals.ts";
import { splitDocuments } from "../../../src/domain/training/text/document-split.ts";
import { documentMarks, piecesOf, tokenizePieces } from "../../../src/domain/training/text/document-tokens.ts";
import { PackedText } from "../../../src/domain/training/text/packed-text.ts";
import { comparePerplexity, HeldOutLoss } from "../../../src/domain/training/text/perplexity.ts";
import { toyModel, toyTokenizerJson } from "../../support/toy-model.ts";

const [BOS, END] = [1, 2];

/** Documents of these lengths, in which no token occurs twice. */
function texts(lengths) {
  let next = 10;
  return lengths.map((length) => Uint32Array.from({ length }, () => next++));
}
const blocksOf = (packed) => range(packed.blockCount).map((index) => packed.block(index));
const flat = (parts) => parts.flatMap((part) => [...part]);

test.each([undefined, BOS])("with BOS %s, every token is trained exactly once, after the token before it", (start) => {
  const random = new Pcg64(7);
  const upTo = (most) => 1 + Math.floor(random.random() * most);
  for (let trial = 0; trial < 200; trial++) {
    const documents = texts(range(upTo(6)).map(() => upTo(trial % 2 ? 4 : 50)));
    const maxLength = 3 + upTo(12);
    const packed = new PackedText(documents, { start, end: [END] }, maxLength);
    const blocks = blocksOf(packed);
    const trained = blocks.flatMap(({ input, targets, weights, documents }) =>
      targets.flatMap((target, i) => (weights[i] > 0 ? [[input[i], target, documents[i]]] : [])),
    );
    const expected = documents.flatMap((text, document) =>
      [...text, END].map((token, i) => [text[i - 1] ?? start ?? END, token, document]),
    );
    expect(trained).toEqual(expected);
    expect(packed.trainedTokens).toBe(expected.length);
    expect(new Set(blocks.flatMap(({ weights }) => weights).filter(Boolean)).size).toBe(1);
    expect(Math.max(...blocks.map(({ input }) => input.length))).toBeLessThan(maxLength);
    expect(blocks.slice(0, -1).every(({ input }) => input.length >= maxLength - 2)).toBe(true);
    if (start) expect(blocks.every(({ input }) => input[0] === BOS && input[1] !== BOS)).toBe(true);
  }
});

describe("tokens", () => {
  const instruct = { namedTokens: { bos_token: "<s>", eos_token: "<|im_end|>" }, eosIds: [260] };

  test("a document ends as in pre-training, and starts with BOS only if the model expects it", () => {
    expect(documentMarks(toyModel(undefined, instruct))).toEqual({ start: undefined, end: [258] });
    expect(documentMarks(toyModel(undefined, { addsBos: true })).start).toBe(257);
    expect(documentMarks(toyModel("{{ bos_token }}")).start).toBe(257);
    expect(documentMarks(toyModel("{{ bos_token }}", { bosId: 258 })).start).toBeUndefined();
    const tokenizer = new JsonTokenizer({ ...toyTokenizerJson, added_tokens: [] });
    expect(documentMarks(toyModel(undefined, { tokenizer, eosIds: [5] })).end).toEqual([5]);
    expect(documentMarks(toyModel(undefined, { tokenizer, eosIds: [] })).end).toEqual([256]);
  });

  test("a post-processor that opens a text with a special token is noticed", () => {
    const [special, text] = [{ SpecialToken: { id: "<s>" } }, { Sequence: { id: "A" } }];
    const adds = (single) =>
      new JsonTokenizer({ ...toyTokenizerJson, post_processor: { type: "Sequence", processors: [{ single }] } })
        .addsFirstToken;
    expect([adds([special, text]), adds([text, special])]).toEqual([true, false]);
  });

  const sentencePiece = new JsonTokenizer({
    model: { type: "BPE", vocab: { "▁": 0, a: 1, b: 2, "\n": 3, "▁a": 4, "😀": 5 }, merges: ["▁ a"] },
    added_tokens: [],
    normalizer: {
      type: "Sequence",
      normalizers: [
        { type: "Prepend", prepend: "▁" },
        { type: "Replace", pattern: { String: " " }, content: "▁" },
      ],
    },
  });

  test.each([
    ["byte-level", toyModel().tokenizer, "one </s> two\n\nthree  <|im_end|> 😀😀😀😀😀😀😀😀😀 four"],
    ["SentencePiece", sentencePiece, "ab a\nb  ab bbbbbbbbbbbbbbbbbbb 😀😀😀😀😀😀😀 a ab"],
  ])("a %s text in pieces gives the tokens of the whole, and none is a control token", (_, tokenizer, text) => {
    for (const length of [9, 10, 13]) {
      const tokens = tokenizePieces({ profile: toyModel(undefined, { tokenizer }) }, [
        ...piecesOf(text, length),
      ]).flat();
      expect(tokens).toEqual(tokenizer.encodePlain(text));
      expect(Math.max(...tokens)).toBeLessThan(257);
    }
  });
});

describe("the split", () => {
  const split = (lengths, settings, keys = (_i) => ({})) =>
    splitDocuments(
      texts(lengths).map((tokens, i) => ({ line: i + 1, tokens, fingerprint: `${i}`, group: undefined, ...keys(i) })),
      { seed: 0, ...settings },
    );

  test("loses no token, and holds out about the share asked for", () => {
    const random = new Pcg64(3);
    for (let seed = 0; seed < 100; seed++) {
      const lengths = range(1 + (seed % 25)).map(() => 20 + Math.floor(random.random() ** 4 * 200));
      const { train, test } = split(lengths, { test_size: 0.1, seed });
      const all = flat(texts(lengths));
      expect(flat([...train, ...test]).sort((a, b) => a - b)).toEqual(all);
      expect(flat(test).length / all.length).toBeGreaterThanOrEqual(0.05);
      expect(flat(test).length / all.length).toBeLessThanOrEqual(0.2);
    }
  });

  test("keeps copies, and the members of a group, on one side", () => {
    const keyOf = ([first]) => ((first - 10) / 5) % 10;
    for (const keys of [(i) => ({ fingerprint: `${i % 10}` }), (i) => ({ group: `${i % 10}` })]) {
      const { train, test, warnings } = split(Array(30).fill(5), { test_size: 6 }, keys);
      expect([test.length, new Set(test.map(keyOf)).size, new Set(train.map(keyOf)).size]).toEqual([6, 2, 8]);
      expect(warnings).toEqual([]);
    }
  });

  test.each([0.1, 1, 32])("holds out the end of a lone document and of its copy, with test_size %s", (test_size) => {
    const { train, test, warnings } = split([100, 100], { test_size }, () => ({ fingerprint: "same" }));
    expect([...train, ...test].map(({ length }) => length)).toEqual([90, 90, 10, 10]);
    expect(test[0][0]).toBe(train[0].at(-1) + 1);
    expect(warnings).toEqual([expect.stringContaining("the last 10.0% of each")]);
  });

  test("never cuts a group", () => {
    const settings = { test_size: 0.1, group_by: "book" };
    expect(split([60, 40], settings)).toMatchObject({
      test: [{ length: 40 }],
      warnings: [expect.stringContaining("40.0%")],
    });
    expect(() => split([60, 40], settings, () => ({ group: "a" }))).toThrow("nothing to train on");
  });
});

describe("perplexity", () => {
  function lossOf(lengths, logprobOf) {
    const packed = new PackedText(texts(lengths), { start: BOS, end: [END] }, 8);
    const loss = new HeldOutLoss(packed);
    for (const block of blocksOf(packed)) loss.add([block], [block.documents.map(logprobOf)]);
    return loss;
  }

  test("over documents of one length, it has the t interval of their losses, and the ratio is paired", () => {
    const losses = [2, 3, 2.5, 4, 1.5, 3.5];
    const [before, after] = [0, 0.25].map((gain) => lossOf(Array(6).fill(9), (document) => gain - losses[document]));
    const { mean, ci95 } = summarise(losses);
    const near = (nll) => expect.closeTo(Math.exp(nll), 9);
    expect(comparePerplexity(before, after)).toMatchObject({
      before: { value: near(mean), ci95: ci95.map(near) },
      after: { value: near(mean - 0.25) },
      ratio: { value: near(-0.25), ci95: [near(-0.25), near(-0.25)] },
      tokens: 60,
      n: 6,
      unit: "document",
    });
  });

  test("every token counts alike, and one block has no interval", () => {
    const loss = lossOf([29, 9], (document) => -1 - document);
    expect([loss.unit, loss.nll]).toEqual(["block", 1.25]);
    expect(lossOf([3], () => -1).perplexity).toEqual({ value: Math.E, ci95: null });
  });
});

test("a column is taken as raw text only if nothing else could be learned", () => {
  const sets = [["text"], ["id", "url", "Body"], ["text", "label"], ["question"], ["text", "content"]];
  expect(sets.map(rawTextColumn)).toEqual(["text", "Body", undefined, undefined, undefined]);
});
