import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { guessName } from "../../../src/adapters/web/views/datasets/dataset-names.ts";
import { datasetNameSchema } from "../../../src/domain/data/datasets/dataset.ts";
import { likelyColumns } from "../../../src/domain/data/datasets/likely-columns.ts";

describe("guessing a dataset's columns", () => {
  it.each([
    [["text", "category"], "text", "category"],
    [["id", "Answer", "Question", "source"], "Question", "Answer"],
    [["label", "review"], "review", "label"],
    [["text", "label", "label_text"], "text", "label_text"],
    [["column_1", "ticket_id", "english", "french"], "english", "french"],
    [["text"], "text", undefined],
    [["id"], "id", undefined],
    [["id", "messages"], undefined, undefined],
    [[" Prompt ", "Completion"], undefined, undefined],
    [["instruction", "input", "output"], undefined, undefined],
  ])("reads %j as %s to %s", (columns, input, target) => {
    expect(likelyColumns(columns)).toEqual({ input, target });
  });
});

describe("guessing a dataset's name", () => {
  it.each([
    ["train.csv", "train"],
    ["Données clients.v1.jsonl", "Donnees-clients.v1"],
    ["_notes (final).tsv", "notes-final"],
  ])("calls %s %s", (file, name) => {
    expect(guessName(file)).toBe(name);
  });

  it("gives one that the service accepts, or none", () => {
    fc.assert(
      fc.property(fc.string({ unit: "grapheme", maxLength: 300, size: "max" }), (file) => {
        const name = guessName(file);
        return name === "" || datasetNameSchema.safeParse(name).success;
      }),
      { seed: 1 },
    );
  });
});
