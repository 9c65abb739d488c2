import { z } from "zod";
import { templateSchema } from "../../data/datasets/row-template.ts";
import { answered, defineSolver, fill, say } from "./solver.ts";

const CRITIQUE = "Check your answer. List any mistakes in it, or say that there are none.";
const REVISE = "Now answer the question again, in the form that it asks for, and correct any mistakes that you found.";

export const selfCritique = defineSolver({
  options: z.strictObject({
    type: z.literal("self_critique"),
    critique: templateSchema.default(CRITIQUE),
    revise: templateSchema.default(REVISE),
  }),
  create:
    ({ critique, revise }) =>
    async (state, generate) => {
      const draft = await answered(state, generate);
      const criticised = await generate(say(draft, "user", fill(critique, state)));
      return generate(say(criticised, "user", fill(revise, state)));
    },
});
