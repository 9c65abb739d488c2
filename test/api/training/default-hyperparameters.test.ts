import { expect, test } from "vitest";
import { preferenceDefaults, supervisedDefaults } from "../../../src/domain/training/default-hyperparameters.ts";
import { PETS_CSV, PETS_DPO, PETS_SFT, PREFERENCES_CSV } from "../../support/pets.ts";
import { serve } from "../../support/service.ts";

const UNSET = { epochs: undefined, batch_size: undefined, learning_rate: undefined };

test.each([
  [238, 576, { epochs: 6, batch_size: 4, learning_rate: 1e-3 }],
  [1000, 576, { epochs: 4, batch_size: 8, learning_rate: 1e-3 }],
  [10_000, 960, { epochs: 1, batch_size: 32, learning_rate: 7.5e-4 }],
  [1_000_000, 4096, { epochs: 1, batch_size: 32, learning_rate: 5e-4 }],
])("sft on %i rows with a hidden size of %i gets %j", (rows, hiddenSize, expected) => {
  expect(supervisedDefaults(rows, "some/model", { hiddenSize })).toEqual(expected);
});

test("dpo's rate falls to a tenth of sft's as the pairs grow", () => {
  const rateFor = (pairs) => preferenceDefaults(pairs, "some/model", { hiddenSize: 576 }).learning_rate;
  expect(rateFor(192)).toBe(5e-4);
  expect(rateFor(60_000)).toBeCloseTo(1e-4, 12);
});

test("the defaults count the rows that are trained on, and are written into the stored spec", async () => {
  const api = await serve({ worker: false });
  await api.upload("pets", `animal,sound\n${Array.from({ length: 1000 }, (_, i) => `cat ${i},meow\n`).join("")}`);
  await api.upload("preferences", PREFERENCES_CSV);
  const stored = async (spec) => (await api.post("/v1/runs", spec)).body.spec;
  expect(await stored({ ...PETS_SFT, ...UNSET })).toMatchObject({ epochs: 4, batch_size: 8, learning_rate: 1e-3 });
  expect(await stored({ ...PETS_SFT, ...UNSET, test_size: 0.75 })).toMatchObject({ epochs: 6, batch_size: 4 });
  expect(await stored({ ...PETS_SFT, ...UNSET, epochs: 2 })).toMatchObject({ epochs: 2, batch_size: 8 });
  expect(await stored({ ...PETS_DPO, ...UNSET })).toMatchObject({ epochs: 1, batch_size: 4, learning_rate: 5e-4 });
});

test("a run that extends another keeps its batch size, its rate and its split", async () => {
  const api = await serve();
  await api.upload("pets", PETS_CSV);
  await api.run({ ...PETS_SFT, epochs: 1, test_size: 4, split_by: "row" });
  const { spec, result } = await api.run({ ...PETS_SFT, ...UNSET, epochs: 2, test_size: 4, extends: "e001" });
  expect(spec).toMatchObject({ batch_size: 8, learning_rate: 0.005, split_by: "row" });
  expect(result.steps).toBe(6);
});
