import { z } from "zod";
import { Pcg64 } from "../../../random.ts";
import { positiveInt } from "../../../runs/spec.ts";
import { defineStep } from "./step.ts";

/** Each row draws its own lot from its id, so adding or removing a row changes the sample by one row at most. */
export const sample = defineStep({
  options: z.strictObject({
    type: z.literal("sample"),
    count: positiveInt.describe("Rows to keep"),
    seed: z.int().min(0).optional().describe("The run's by default"),
  }),
  needs: () => [],
  wholeSet:
    ({ count, seed }, tools) =>
    async (rows) => {
      const lots: { id: string; lot: number }[] = [];
      for await (const { id } of rows()) {
        lots.push({ id, lot: new Pcg64([seed ?? tools.seed, ...new TextEncoder().encode(id)]).random() });
      }
      const losers = lots.sort((a, b) => a.lot - b.lot).slice(count);
      return new Map(losers.map(({ id }) => [id, `not in the sample of ${count}`]));
    },
});
