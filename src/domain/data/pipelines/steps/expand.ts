import { z } from "zod";
import { positiveInt } from "../../../runs/spec.ts";
import { parseJson } from "../../../text/json.ts";
import { findCell } from "../../datasets/row.ts";
import { given, withCell } from "./cells.ts";
import { columnSchema, defineStep, Filtered, rowFailure } from "./step.ts";

export const expand = defineStep({
  options: z
    .strictObject({
      type: z.literal("expand"),
      column: columnSchema.optional().describe("A list. Each item makes a row"),
      copies: positiveInt.max(10_000).optional().describe("Each copy gets its own replies from later steps"),
      as: columnSchema.optional().describe("For the item, in place of the list by default; or for the copy's number"),
    })
    .refine(({ column, copies }) => (column === undefined) !== (copies === undefined), "give `column` or `copies`."),
  needs: ({ column }) => given(column),
  adds: ({ as }) => given(as),
  perRow:
    ({ column, copies = 1, as }) =>
    ({ values }) => {
      if (column === undefined) {
        return Array.from({ length: copies }, (_, index) => (as ? withCell(values, as, index + 1) : values));
      }
      const cell = findCell(values, column);
      const items = typeof cell === "string" ? parseJson(cell) : cell;
      if (!Array.isArray(items)) throw rowFailure(`"${column}" is not a list. An \`extract\` step can make it one.`);
      if (items.length === 0) return new Filtered(`"${column}" is an empty list`);
      return items.map((item) => withCell(values, as ?? column, item));
    },
});
