import { describe, expect, it } from "vitest";
import { safetensorsFiles } from "../../../src/adapters/engine/weights/safetensors.ts";
import { Pcg64 } from "../../../src/domain/random.ts";
import { loadClassifier } from "../../../src/domain/tuning/classifier/classifier.ts";
import { fitClassifier } from "../../../src/domain/tuning/classifier/fit-classifier.ts";
import { findSuspects } from "../../../src/domain/tuning/classifier/suspects.ts";
import { embeddedRows, multiTopicRows, ODD_TEXTS, topicRows, topicText, unhurried } from "../../support/topics.ts";

const single = { multiLabel: false, balanced: false };
const plain = (text: string) => ({ text, vectors: [] });
const mean = (values) => values.reduce((sum, value) => sum + Number(value), 0) / values.length;
const accuracy = (model, rows) => mean(rows.map((row) => model.predict(row).text === row.target));

describe("fitClassifier", () => {
  it("learns from n-grams alone, in any case and in text without spaces", async () => {
    const model = await fitClassifier(topicRows(30), single, unhurried());
    expect(accuracy(model, topicRows(60, { seed: 1 }))).toBe(1);
    const replies = ["REFUNDS", "私の配達はどこ", "пароль"].map((text) => model.predict(plain(text)).text);
    expect(replies).toEqual(["billing", "shipping", "login"]);
    for (const text of ODD_TEXTS) {
      expect(mean(model.predict(plain(text)).probabilities.map(({ probability }) => probability))).toBeCloseTo(1 / 3);
    }
  });

  it("learns from embeddings, and predicts the same once it is stored and loaded", async () => {
    const model = await fitClassifier(embeddedRows(60), single, unhurried());
    const fresh = embeddedRows(60, 1);
    expect(accuracy(model, fresh)).toBeGreaterThan(0.95);
    const { config, tensors } = model.save();
    const stored = {
      config: JSON.parse(JSON.stringify(config)),
      tensors: safetensorsFiles.decode(safetensorsFiles.encode(tensors), "weights"),
    };
    const loaded = loadClassifier(stored);
    expect(fresh.map((row) => loaded.predict(row))).toEqual(fresh.map((row) => model.predict(row)));
    expect(() => loaded.predict(plain("refund"))).toThrow("widths [48, 7]");
    expect(() => loadClassifier({ config, tensors: { ...tensors, bias: tensors.ngram_idf } })).toThrow("tensor bias");
    expect(() => loadClassifier({ config: { ...config, version: 2 }, tensors })).toThrow('"version"');
  });

  it("separates classes of embeddings that no plane can", async () => {
    // Each class is a pair of opposite directions.
    const opposed = (count, seed) =>
      embeddedRows(count, seed).map((row, i) => ({
        ...row,
        vectors: row.vectors.map((vector) => vector.map((value) => (i % 2 ? value : -value))),
      }));
    expect(accuracy(await fitClassifier(opposed(120, 0), single, unhurried()), opposed(60, 1))).toBeGreaterThan(0.9);
  });

  it("gives the same model for the same seed", async () => {
    const fitted = async (seed) => (await fitClassifier(topicRows(30), single, unhurried(seed))).save().tensors.bias;
    expect(await fitted(1)).toEqual(await fitted(1));
    expect(await fitted(1)).not.toEqual(await fitted(2));
  });

  it.each([0.3, 1])("is as sure as it is right when a share %d of the labels is random", async (noise) => {
    const model = await fitClassifier(topicRows(450, { noise }), single, unhurried());
    const fresh = topicRows(900, { seed: 1, noise });
    const confidence = mean(fresh.map((row) => model.predict(row).probabilities[0].probability));
    expect(Math.abs(confidence - accuracy(model, fresh))).toBeLessThan(0.06);
    expect(model.calibrationError).toBeLessThan(0.1);
  });

  it("learns every row, including the only one of its class", async () => {
    const rare = ["volcano eruption", "jazz quintet"].map((text) => ({ ...plain(text), labels: [text], target: text }));
    expect(accuracy(await fitClassifier([...topicRows(30), ...rare], single, unhurried()), rare)).toBe(1);
    const alone = await fitClassifier([{ ...plain(""), labels: ["only"] }], single, unhurried());
    expect(alone.predict(plain("x"))).toEqual({ text: "only", probabilities: [{ label: "only", probability: 1 }] });
    expect(alone.calibrationError).toBeUndefined();
  });

  it("replies with a rare class sooner when it is balanced, without changing the probabilities", async () => {
    // A row on billing is rare in one case of three, and no other row is.
    const random = new Pcg64(0);
    const rows = Array.from({ length: 600 }, (_, i) => ({
      ...plain(topicText([i < 60 ? "billing" : "login"], random)),
      labels: [i < 20 ? "rare" : "common"],
    }));
    const fresh = Array.from({ length: 50 }, () => plain(topicText(["billing"], random)));
    const usual = await fitClassifier(rows, single, unhurried());
    const balanced = await fitClassifier(rows, { ...single, balanced: true }, unhurried());
    const rareShare = (model) => mean(fresh.map((row) => model.predict(row).text === "rare"));
    expect(rareShare(balanced)).toBeGreaterThan(rareShare(usual) + 0.1);
    expect(balanced.predict(fresh[0]).probabilities).toEqual(usual.predict(fresh[0]).probabilities);
  });

  it("replies with a list of labels, which is empty only if a training row's was", async () => {
    const options = { multiLabel: true, balanced: false };
    const model = await fitClassifier(multiTopicRows(150), options, unhurried());
    const fresh = multiTopicRows(60, { seed: 1 });
    expect(fresh.map((row) => model.predict(row).text)).toEqual(fresh.map(({ labels }) => JSON.stringify(labels)));
    const neverEmpty = await fitClassifier(multiTopicRows(60, { fewest: 1 }), options, unhurried());
    expect(fresh.map((row) => neverEmpty.predict(row).text)).not.toContain("[]");
  });

  it("returns a usable model when no time is left, and rejects when cancelled", async () => {
    const hurried = await fitClassifier(topicRows(600), single, { ...unhurried(), secondsLeft: () => 0 });
    expect(accuracy(hurried, topicRows(60, { seed: 1 }))).toBeGreaterThan(0.9);
    const controller = new AbortController();
    const fitting = fitClassifier(topicRows(600), single, { ...unhurried(), signal: controller.signal });
    controller.abort(new Error("stopped"));
    await expect(fitting).rejects.toThrow("stopped");
  });

  it("names what is wrong with the rows", async () => {
    const fitted = (rows) => fitClassifier(rows, single, unhurried());
    await expect(fitted([])).rejects.toThrow("at least one row");
    await expect(fitted([{ ...plain("a"), labels: ["x", "y"] }])).rejects.toThrow("row 1 has 2 labels");
    const ids = Array.from({ length: 10_001 }, (_, i) => ({ ...plain("a"), labels: [`${i}`] }));
    await expect(fitted(ids)).rejects.toThrow("10001 different labels");
  });
});

describe("findSuspects", () => {
  it("ranks the wrong labels first, with the likely ones", async () => {
    const rows = topicRows(300, { noise: 0.1 });
    const wrong = [...rows.keys()].filter((index) => rows[index].target !== rows[index].topic);
    const suspects = (await findSuspects(rows, single, unhurried())).slice(0, wrong.length);
    expect(suspects.map(({ index }) => index).sort((a, b) => a - b)).toEqual(wrong);
    for (const { index, likely, probability, given_probability } of suspects) {
      expect(likely).toBe(rows[index].topic);
      expect(probability).toBeGreaterThan(given_probability);
    }
  });

  it("does not let copies of a row vouch for each other, or judge the only row of a class", async () => {
    const copies = Array.from({ length: 12 }, (_, i) => ({
      ...plain(`${" ".repeat(i)}Refund invoice zebra`),
      labels: ["login"],
    }));
    const rows = [...copies, ...topicRows(150), { ...plain("parcel courier"), labels: ["unique"] }];
    const suspects = await findSuspects(rows, single, unhurried());
    expect(suspects.slice(0, 12).map(({ index, likely }) => [index, likely])).toEqual(
      copies.map((_, i) => [i, "billing"]),
    );
    expect(suspects.map(({ index }) => index)).not.toContain(rows.length - 1);
  });

  it("finds a label that is missing from a list", async () => {
    const rows = [{ ...plain("refund invoice parcel courier"), labels: ["billing"] }, ...multiTopicRows(200)];
    const [first] = await findSuspects(rows, { multiLabel: true }, unhurried());
    expect(first).toMatchObject({ index: 0, likely: '["billing","shipping"]' });
  });
});
