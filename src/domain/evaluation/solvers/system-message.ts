import { z } from "zod";
import { textOf } from "../../chat/message.ts";
import { templateSchema } from "../../data/datasets/row-template.ts";
import { defineSolver, fill } from "./solver.ts";

/** Adds to a system message that is already there, since many chat formats allow only one. */
export const systemMessage = defineSolver({
  options: z.strictObject({ type: z.literal("system_message"), template: templateSchema }),
  create:
    ({ template }) =>
    (state) => {
      const [first, ...rest] = state.messages;
      const [earlier, turns] = first?.role === "system" ? [[textOf(first)], rest] : [[], state.messages];
      const content = [...earlier, fill(template, state)].join("\n\n");
      return { ...state, messages: [{ role: "system", content }, ...turns] };
    },
});
