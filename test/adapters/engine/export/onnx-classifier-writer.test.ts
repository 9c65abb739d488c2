import { describe, expect, it } from "vitest";
import { OnnxClassifierWriter } from "../../../../src/adapters/engine/export/onnx-classifier-writer.ts";
import { loadOnnxRuntime } from "../../../../src/adapters/engine/graph/runtime.ts";
import { fitClassifier } from "../../../../src/domain/tuning/classifier/fit-classifier.ts";
import { embeddedRows, multiTopicRows, ODD_TEXTS, topicRows, unhurried } from "../../../support/topics.ts";

const { InferenceSession, Tensor } = loadOnnxRuntime();

/** Exports the classifier, checks that the graph agrees with it on the inputs, and returns the README. */
async function checkExport(classifier, embeddingModels, inputs) {
  const files = new OnnxClassifierWriter().files(classifier.save(), embeddingModels);
  const content = Object.fromEntries(files.map(({ name, content }) => [name, content]));
  const labels = JSON.parse(content["labels.json"]);
  const session = await InferenceSession.create(content["classifier.onnx"], { intraOpNumThreads: 1 });
  for (const input of inputs) {
    const feeds = input.vectors.map((vector, i) => [`embedding_${i}`, new Tensor(vector)]);
    const output = await session.run({ text: new Tensor([input.text]), ...Object.fromEntries(feeds) });
    const ours = classifier.predict(input);
    expect(output.labels.data).toEqual(classifier.save().config.multiLabel ? JSON.parse(ours.text) : [ours.text]);
    for (const { label, probability } of ours.probabilities) {
      expect(output.probabilities.data[labels.indexOf(label)], input.text.slice(0, 40)).toBeCloseTo(probability, 5);
    }
  }
  await session.release();
  return content["README.md"];
}

describe("OnnxClassifierWriter", () => {
  it("gives our probabilities from raw text in any script and two embeddings", async () => {
    const texts = [...ODD_TEXTS, ...topicRows(20).map(({ text }) => text)];
    const rows = embeddedRows(texts.length).map((row, i) => ({ ...row, text: texts[i] }));
    const classifier = await fitClassifier(rows, { multiLabel: false, balanced: true }, unhurried());
    // Embeddings of zero leave the probabilities far from 0 and 1, where an error in an n-gram shows.
    const unsure = rows.map((row) => ({ ...row, vectors: row.vectors.map((vector) => vector.map(() => 0)) }));
    const models = [
      { model: "Xenova/all-MiniLM-L6-v2", revision: "abc" },
      { model: "org/other", revision: "def" },
    ];
    const readme = await checkExport(classifier, models, [...rows, ...unsure]);
    expect(readme).toContain('SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")');
    expect(readme).toContain('SentenceTransformer("org/other", revision="def")');
  });

  it("gives our lists of labels, with no embeddings", async () => {
    const classifier = await fitClassifier(multiTopicRows(60), { multiLabel: true, balanced: false }, unhurried());
    const inputs = [...multiTopicRows(20, { seed: 1 }), ...ODD_TEXTS.map((text) => ({ text, vectors: [] }))];
    expect(await checkExport(classifier, [], inputs)).not.toContain("sentence");
  });
});
