import { z } from "zod";
import { templateSchema } from "../../data/datasets/row-template.ts";
import { defineSolver, reword } from "./solver.ts";

export const promptTemplate = defineSolver({
  options: z.strictObject({ type: z.literal("prompt_template"), template: templateSchema }),
  wordsQuestion: true,
  create:
    ({ template }) =>
    (state) =>
      reword(state, template),
});
