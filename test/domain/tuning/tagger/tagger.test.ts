import { describe, expect, it } from "vitest";
import { zeros } from "../../../../src/domain/analysis/nd-array.ts";
import { range } from "../../../../src/domain/collections.ts";
import { Pcg64 } from "../../../../src/domain/random.ts";
import { fitTagger } from "../../../../src/domain/tuning/tagger/fit-tagger.ts";
import { canTag } from "../../../../src/domain/tuning/tagger/plan.ts";
import { loadTagger } from "../../../../src/domain/tuning/tagger/tagger.ts";
import { wordsOf } from "../../../../src/domain/tuning/tagger/words.ts";

function rowsOf(count, make) {
  const random = new Pcg64(1);
  const pick = (...items) => items[random.upTo(items.length - 1)];
  const word = () => range(3).reduce((text) => text + pick(..."bdgkmprt") + pick(..."aeiou"), "");
  const name = () => word().replace(/^./, (letter) => letter.toUpperCase());
  return range(count).map((index) => make({ index, pick, word, name, upTo: (max) => random.upTo(max) }));
}

/** The clock moves each time that it is read, so that a test's budget does not depend on the machine. */
function controls(readings = Number.POSITIVE_INFINITY, signal = new AbortController().signal) {
  let left = readings;
  return { seed: 0, signal, secondsLeft: () => left-- };
}

/** Fits on all but the last rows, and expects a saved and loaded tagger to write exactly their targets. */
async function expectToLearn(rows, readings = 1000) {
  const fitted = await fitTagger(rows.slice(0, -8), controls(readings));
  const { config, tensors } = fitted.save();
  const loaded = loadTagger({ config: JSON.parse(JSON.stringify(config)), tensors });
  for (const tagger of [fitted, loaded])
    expect(rows.slice(-8).map((row) => tagger.predict(row).text)).toEqual(
      rows.slice(-8).map(({ target }) => JSON.stringify(target)),
    );
  return loaded;
}

describe("a tagger", () => {
  it("writes spans, numbers, lists, labels, nested objects and empty values as the training rows do", async () => {
    const rows = rowsOf(68, ({ index, pick, word, name, upTo }) => {
      const [who, city, total] = [name(), index % 3 ? name() : undefined, 1000 + upTo(7999) + 0.5];
      const tags = range(upTo(2)).map(word);
      const urgent = pick(true, false);
      const text = [
        `${urgent ? "Hurry" : "Whenever"}: bill ${who} $${total.toLocaleString("en")}0`,
        city ? ` in ${city}` : "",
        ...tags.map((tag) => ` #${tag}`),
      ].join("");
      const place = city ? { city: city.toUpperCase() } : null;
      return { text, target: { ...(tags.length > 0 && { tags }), who, total, place, urgent, note: "", version: 2 } };
    });
    expect(canTag(rows)).toBe(true);
    const tagger = await expectToLearn(rows);
    expect(JSON.parse(tagger.predict({ text: "" }).text)).toMatchObject({ place: null, version: 2 });
  });

  it("uses the context to tell which field a bare value is, and which occurrence is meant", () =>
    expectToLearn(
      rowsOf(48, ({ pick, upTo }) => {
        const [key, value] = [pick("floor", "room"), String(10 + upTo(80))];
        return { text: `Asked: ${key}\n${value}, not ${pick(value, 7, 8)}`, target: { [key]: value } };
      }),
    ));

  it("gives a value that the text only implies", () =>
    expectToLearn(
      rowsOf(68, ({ index, upTo }) => {
        const days = index % 3 ? 10 + upTo(500) : 7;
        return { text: days === 7 ? "Wait a week" : `Wait ${days} days`, target: { days } };
      }),
    ));

  it("writes lists of objects, from text without spaces", () =>
    expectToLearn(
      rowsOf(68, ({ pick, upTo }) => {
        const items = range(1 + upTo(1)).map(() => ({
          name: pick(..."红绿黑白花") + pick(..."茶酒米面糖"),
          count: 10 + upTo(80),
          action: pick("buy", "sell"),
        }));
        const parts = items.map(({ name, count, action }) => `${action === "buy" ? "买" : "卖"}${name}${count}个`);
        return { text: `我要${parts.join("再")}。`, target: { items } };
      }),
    ));

  it("finds a value anywhere in a text that is longer than its window", async () => {
    const filler = (count) => "and so on . ".repeat(count);
    const rows = rowsOf(20, ({ name }) => name()).map((who) => ({
      text: `so . Signed ${who} . and so`,
      target: { who },
    }));
    const long = (who, before) => ({ text: `${filler(before)}Signed ${who} . ${filler(60)}`, target: { who } });
    const tagger = await fitTagger([...rows, long("Ann", 70)], controls(150));
    for (const before of [0, 47, 48, 500])
      expect(await tagger.predictWithPauses(long("Zed", before))).toEqual({ text: '{"who":"Zed"}' });
  });

  it("does not learn from a value that is in another window by chance", async () => {
    const filler = "and so on . ".repeat(50);
    const row = (count) => ({ text: `Page ${count} . ${filler} Buy ${count} .`, target: { count } });
    const clear = range(8).map((index) => ({ text: `Page 1 . Buy ${20 + index} .`, target: { count: 20 + index } }));
    const tagger = await fitTagger([...clear, ...range(16).map((index) => row(40 + index))], controls(600));
    expect(tagger.predict({ text: `Page 41 . ${filler} Buy 99 .` }).text).toBe('{"count":99}');
  });

  it("learns from word vectors what the words do not show, and refuses an input without them", async () => {
    const tagger = await expectToLearn(
      rowsOf(32, ({ word, upTo }) => {
        const [words, chosen] = [range(3).map(word), upTo(2)];
        const wordVectors = zeros(3, 32);
        wordVectors.data.fill(1, chosen * 32, (chosen + 1) * 32);
        return { text: words.join(" "), wordVectors, target: { chosen: words[chosen] } };
      }),
      6000,
    );
    expect(() => tagger.predict({ text: "a b" })).toThrow("needs word vectors of the shape [2, 32]");
  });
});

describe("fitting a tagger", () => {
  const rows = rowsOf(3, ({ name }) => name()).map((who) => ({ text: `I am ${who}`, target: { who } }));

  it("gives the same model for the same seed", async () => {
    const saved = async (seed) => {
      const { tensors } = (await fitTagger(rows, { ...controls(700), seed })).save();
      return Buffer.concat(Object.values(tensors).map(({ data }) => Buffer.from(data.buffer)));
    };
    const first = await saved(1);
    expect([first.equals(await saved(1)), first.equals(await saved(2))]).toEqual([true, false]);
  });

  it("gives valid replies even with no time", async () => {
    const tagger = await fitTagger(rows, controls(0));
    expect(Object.keys(JSON.parse(tagger.predict({ text: "I am Bo" }).text))).toEqual(["who"]);
  });

  it("rejects with the reason when it is cancelled", async () => {
    const abort = new AbortController();
    const fitting = fitTagger(
      range(200).flatMap(() => rows),
      controls(undefined, abort.signal),
    );
    setImmediate(() => abort.abort(new Error("stop")));
    await expect(fitting).rejects.toThrow("stop");
  });

  it("is not worth trying when the values are newly written text", () => {
    expect(canTag(rowsOf(50, ({ word }) => ({ text: word(), target: { summary: word() } })))).toBe(false);
    expect(canTag([])).toBe(false);
  });

  it("names the missing tensor of a damaged model", async () => {
    const { config, tensors } = (await fitTagger(rows, controls(0))).save();
    const { "networks.0.features": _, ...rest } = tensors;
    expect(() => loadTagger({ config, tensors: rest })).toThrow("it has no tensor features");
  });
});

it("splits a text where a value may begin or end", () => {
  expect(wordsOf(" Café at 7:30pm.\n去北京 🙂")).toEqual([
    "Café",
    "at",
    "7",
    ":",
    "30",
    "pm",
    ".",
    "去",
    "北",
    "京",
    "🙂",
  ]);
});
