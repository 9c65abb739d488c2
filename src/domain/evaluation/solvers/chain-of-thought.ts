import { z } from "zod";
import { templateSchema } from "../../data/datasets/row-template.ts";
import { defineSolver, reword } from "./solver.ts";

const TEMPLATE = '{{ prompt }}\n\nWork through this step by step. Then end with a line that starts with "ANSWER:".';

export const chainOfThought = defineSolver({
  options: z.strictObject({ type: z.literal("chain_of_thought"), template: templateSchema.default(TEMPLATE) }),
  create:
    ({ template }) =>
    (state) =>
      reword(state, template),
});
