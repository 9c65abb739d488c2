import { z } from "zod";
import { isRecord } from "../../../collections.ts";
import { messageOf, TunesmithError } from "../../../errors.ts";
import { specError } from "../../../validation.ts";
import { columnSchema, defineStep, FilteredRow, type RowOutcome, rowFailure } from "./step.ts";

/** The step that represents, in a spec, a function from a project's pipeline module. */
export const custom = defineStep({
  options: z.strictObject({
    type: z.literal("custom"),
    index: z.int().min(0).describe("The function's index among the module's steps"),
    models: z.array(z.string().min(1)).default([]).describe("The models that the function calls"),
    adds: z.array(columnSchema).optional().describe("The columns that it writes, so that later steps can be checked"),
  }),
  needs: () => [],
  adds: ({ adds }) => adds ?? "unknown",
  models: ({ models }) => models,

  perRow({ index }, { customSteps }) {
    const run = customSteps.get(index);
    if (!run) throw specError("steps", "a custom step is a function in a module under pipelines/. Run that by name.");
    return async ({ values }, context) => {
      try {
        // The function gets a copy, because rows that were split from one parent share their nested values.
        return outcomeOf(await run(structuredClone(values), context));
      } catch (error) {
        if (error instanceof TunesmithError || context.signal.aborted) throw error;
        throw rowFailure(`the function threw: ${messageOf(error)}`);
      }
    };
  },
});

function outcomeOf(returned: unknown): RowOutcome {
  if (returned === null) return new FilteredRow("the function returned null");
  if (Array.isArray(returned) && returned.length === 0) return new FilteredRow("the function returned no rows");
  // The JSON round trip gives later steps what a dataset would hold. For example, a Date becomes text.
  if ([returned].flat().every(isRecord)) return JSON.parse(JSON.stringify(returned));
  throw rowFailure("the function must return the row's values, a list of such, or null.");
}
