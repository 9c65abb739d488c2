import { describe, expect, it } from "vitest";
import { FitTimer } from "../../../src/domain/tuning/fit-timer.ts";
import { ngramKeys } from "../../../src/domain/tuning/ngrams/ngram-keys.ts";
import { fitTfIdf } from "../../../src/domain/tuning/ngrams/tf-idf.ts";
import { unhurried } from "../../support/topics.ts";

const words = { characterSizes: [], maxCharacters: 100 };

describe("ngramKeys", () => {
  it("ignores case, width and spacing", () => {
    const settings = { characterSizes: [2, 3], maxCharacters: 100 };
    expect(ngramKeys("  ＲＥＦＵＮＤ\n\tΟΔΟΣ don’t ", settings)).toEqual(ngramKeys("refund οδος don't", settings));
  });

  it("takes punctuation and Han characters as words, and stops at the limit", () => {
    expect(ngramKeys("hi,配達", words)).toEqual(ngramKeys("hi , 配 達", words));
    expect(ngramKeys("🙂 ab cd", { ...words, maxCharacters: 4 })).toEqual(ngramKeys("🙂 ab", words));
  });

  it("gives the keys that saved models hold", () => {
    expect(ngramKeys("a é", { characterSizes: [4], maxCharacters: 100 })).toMatchInlineSnapshot(`
      [
        4884865,
        1183128,
        198340,
        13508396,
        11491846,
      ]
    `);
  });
});

describe("fitTfIdf", () => {
  const fitted = (texts, options) =>
    fitTfIdf(texts, { characterSizes: [], maxSize: 100, minTexts: 1, ...options }, new FitTimer(unhurried()));

  it("weighs n-grams by their damped counts and their rarity", async () => {
    const { values } = (await fitted(["a a", "a", "b"], {})).vector("b unknown a . a");
    const expected = [1 + Math.log(4 / 2), (1 + Math.log(2)) * (1 + Math.log(4 / 3))];
    expect([...values]).toEqual(expected.map((value) => expect.closeTo(value / Math.hypot(...expected), 6)));
  });

  it("keeps the n-grams that are in the most texts", async () => {
    for (const options of [{ maxSize: 1 }, { minTexts: 2 }]) {
      const tfIdf = await fitted(["b b b", "a", "a"], options);
      expect([...tfIdf.tensors.ngram_keys.data]).toEqual(ngramKeys("a", words));
    }
  });
});
