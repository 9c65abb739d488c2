import { z } from "zod";
import { conditionHolds, conditionSchema, describeFailure, type RowCondition } from "../../datasets/condition.ts";
import { defineStep, Filtered } from "./step.ts";

export const filter = defineStep({
  options: z.strictObject({
    type: z.literal("filter"),
    where: z.array(conditionSchema).min(1).describe("A row is kept if all of them hold"),
  }),
  needs: ({ where }) => columnsTested(where),
  perRow:
    ({ where }) =>
    ({ values }) => {
      const failed = where.find((condition) => !conditionHolds(condition, values));
      return failed ? new Filtered(describeFailure(failed, values)) : values;
    },
});

/** A name with a dot may be a column or a path into one, which only a row can tell. */
export function columnsTested(conditions: readonly RowCondition[]): string[] {
  return conditions.map(({ column }) => column).filter((column) => !column.includes("."));
}
