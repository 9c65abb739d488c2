import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { OnnxClassifierWriter } from "../../../src/adapters/engine/export/onnx-classifier-writer.ts";
import { fitClassifier } from "../../../src/domain/tuning/classifier/fit-classifier.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { ODD_TEXTS, TOPICS, topicRows, unhurried } from "../../support/topics.ts";
import { pythonEnv, TORCH } from "../support/python.ts";

const SCRIPT = join(import.meta.dirname, "classifier_export.py");
const model = "sentence-transformers/all-MiniLM-L6-v2";

test("the example in an exported classifier's README gives our probabilities in Python", async () => {
  const python = await pythonEnv("classifier-export", [TORCH, "sentence-transformers", "onnxruntime"]);
  const rows = topicRows(60, { noise: 0.1 });
  const texts = [...ODD_TEXTS, "nul\u0000parcel", "I cannot sign in"];
  const vectors = await python.run<number[][]>(SCRIPT, { model, texts: [...rows.map(({ text }) => text), ...texts] });
  const embedded = (text: string, at: number) => ({ text, vectors: [Float32Array.from(vectors[at])] });
  const training = rows.map((row, i) => ({ ...row, ...embedded(row.text, i) }));
  const classifier = await fitClassifier(training, { multiLabel: false, balanced: false }, unhurried());

  const folder = scratchFolder();
  for (const { name, content } of new OnnxClassifierWriter().files(classifier.save(), [{ model }])) {
    writeFileSync(join(folder, name), content);
  }
  const expected = texts.map((text, i) => {
    const ours = classifier.predict(embedded(text, rows.length + i));
    const probabilityOf = (topic) => ours.probabilities.find(({ label }) => label === topic).probability;
    return { labels: [ours.text], probabilities: TOPICS.map((topic) => expect.closeTo(probabilityOf(topic), 4)) };
  });
  expect(await python.run(SCRIPT, { folder, texts })).toEqual(expected);
});
