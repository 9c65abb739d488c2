import { z } from "zod";
import { findCell, textOfCell } from "../../datasets/row.ts";
import { chunksOf } from "../text/chunks.ts";
import { withoutColumn } from "./cells.ts";
import { columnSchema, defineStep, Filtered, Keyed } from "./step.ts";

export const chunk = defineStep({
  options: z
    .strictObject({
      type: z.literal("chunk"),
      column: columnSchema.default("text").describe("The document. Its chunks do not carry it on"),
      by: z.enum(["paragraph", "heading", "size"]).default("paragraph"),
      size: z.int().min(20).default(2000).describe("The most characters in a chunk, whatever it is cut by"),
      overlap: z.int().min(0).default(0).describe("Characters to repeat where `size` makes a cut"),
      as: columnSchema.default("chunk").describe("Also names the columns AS_heading and AS_line"),
    })
    .refine(({ size, overlap }) => overlap <= size / 2, { path: ["overlap"], message: "use at most half of `size`." }),
  needs: ({ column }) => [column],
  adds: ({ as }) => [as, `${as}_heading`, `${as}_line`],
  perRow:
    ({ column, as, ...chunking }) =>
    ({ values }) => {
      const chunks = chunksOf(textOfCell(findCell(values, column)), chunking);
      if (chunks.length === 0) return new Filtered(`"${column}" has no text`);
      const rest = withoutColumn(values, column);
      const children = chunks.map(({ text, heading, line }) => ({
        ...rest,
        [as]: text,
        [`${as}_heading`]: heading,
        [`${as}_line`]: line,
      }));
      return new Keyed(as, children);
    },
});
