import { z } from "zod";
import { fillTemplate, placeholders, templateSchema } from "../../datasets/row-template.ts";
import { passages } from "../../retrieval/document.ts";
import { searchSchema } from "../../retrieval/search.ts";
import { given } from "./cells.ts";
import { columnSchema, defineStep, Filtered } from "./step.ts";

/** A row that finds nothing is left out, since a later step would have to make its answer up. */
export const retrieve = defineStep({
  options: z.strictObject({
    type: z.literal("retrieve"),
    ...searchSchema.shape,
    query: templateSchema,
    as: columnSchema.default("context").describe("The column for the passages, numbered, as one text"),
    matches_as: columnSchema.optional().describe("A column for the list of {id, text, metadata, score}"),
  }),
  needs: ({ query }) => placeholders(query),
  adds: ({ as, matches_as }) => given(as, matches_as),
  perRow:
    ({ query, as, matches_as, ...settings }, { search }) =>
    async ({ values }) => {
      const matches = await search(settings, fillTemplate(query, values));
      if (matches.length === 0) return new Filtered("No document matches.");
      return { ...values, [as]: passages(matches), ...(matches_as !== undefined && { [matches_as]: matches }) };
    },
});
