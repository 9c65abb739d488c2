import { z } from "zod";
import { templateSchema } from "../../data/datasets/row-template.ts";
import { passages } from "../../data/retrieval/document.ts";
import { searchSchema } from "../../data/retrieval/search.ts";
import { defineSolver, fill, reword } from "./solver.ts";

const TEMPLATE = "Use these passages to answer.\n\n{{ context }}\n\n{{ prompt }}";

/** Puts the documents nearest to the question before it. */
export const retrieve = defineSolver({
  options: z.strictObject({
    type: z.literal("retrieve"),
    ...searchSchema.shape,
    query: templateSchema.default("{{ question }}"),
    template: templateSchema
      .regex(/\{\{\s*context\s*\}\}/, "put {{ context }} where the passages go.")
      .default(TEMPLATE),
  }),
  create:
    ({ query, template, ...settings }, { search }) =>
    async (state) => {
      const matches = await search(settings, fill(query, state, { question: state.question }));
      return reword(state, template, { context: passages(matches) });
    },
});
