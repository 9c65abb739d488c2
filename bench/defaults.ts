/** How near the default hyperparameters come to a sweep. It takes hours on two cores, so it runs only when named. */

import { Pcg64 } from "../src/domain/random.ts";
import { MODEL } from "./inputs.ts";
import { finishRun, withService } from "./service.ts";
import { banking77, jsonl, restaurants8k, withValidation } from "./tasks.ts";

const VALIDATION_ROWS = 400;
const TEST_ROWS = 500;
const columns = { input: "input", target: "target" };

/** Each point is `[epochs, batch_size, learning_rate]`. */
const SWEEPS = [
  {
    name: "RESTAURANTS-8K",
    rows: () => restaurants8k("train_0"),
    test: () => restaurants8k("test").filter(({ input }) => input.trim()),
    size: 250,
    points: [
      [2, 4, 1e-3],
      [4, 4, 5e-4],
      [4, 4, 1e-3],
      [4, 8, 2e-3],
      [8, 8, 1e-3],
    ],
  },
  {
    name: "BANKING77",
    rows: () => banking77("train"),
    test: () => banking77("test"),
    size: 1000,
    points: [
      [2, 4, 1e-3],
      [3, 8, 5e-4],
      [3, 8, 1e-3],
      [3, 8, 2e-3],
      [5, 16, 1e-3],
    ],
  },
  {
    name: "BANKING77",
    rows: () => banking77("train"),
    test: () => banking77("test"),
    size: 10_000,
    points: [],
    testRows: 3080,
  },
];

export async function defaultsBesideSweep() {
  for (const { name, rows, test, size, points, testRows = TEST_ROWS } of SWEEPS) {
    const { train, validation } = withValidation(rows(), VALIDATION_ROWS);
    const parts = { train: train.slice(0, size), validation, test: new Pcg64(0).shuffle(test()).slice(0, testRows) };
    console.log(`\nExact match after ${size} rows of ${name}`);
    await withService([], async ({ client }) => {
      for (const [name, content] of Object.entries(parts)) await client.addDataset({ name, content: jsonl(content) });
      const table = [];
      for (const [epochs, batch_size, learning_rate] of [[], ...points]) {
        const sft = { kind: "sft", base_model: MODEL, dataset: "train", columns, epochs, batch_size, learning_rate };
        const { spec, result } = await finishRun(client, sft);
        table.push({
          settings: epochs === undefined ? "default" : "sweep",
          epochs: spec.epochs,
          batch_size: spec.batch_size,
          learning_rate: spec.learning_rate,
          validation: await exactMatch(client, result.model, "validation"),
          test: await exactMatch(client, result.model, "test"),
        });
      }
      console.table(table);
    });
  }
}

async function exactMatch(client, model, dataset) {
  const scoring = { scorers: [{ type: "exact", case_sensitive: true }], generation: { max_tokens: 48 } };
  const { result } = await finishRun(client, { kind: "eval", model, dataset, columns, ...scoring });
  return result.scores.exact.mean;
}
