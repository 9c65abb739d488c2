import { z } from "zod";
import { lineError } from "../../data/datasets/row.ts";
import { messageOf } from "../../errors.ts";
import { specError } from "../../validation.ts";
import { defineSolver, type Generate } from "./solver.ts";

/** Calls the function at this index of the eval module's `solvers`. A stored spec holds only the index. */
export const custom = defineSolver({
  options: z.strictObject({ type: z.literal("custom"), index: z.int().min(0) }),
  create({ index }, { customSolvers }) {
    const solve = customSolvers?.get(index);
    if (!solve) throw specError("solvers", `the module that \`eval\` names has no function at solvers[${index}].`);
    return async (state, generate) => {
      // Errors from the model are rethrown for the run to handle. The function's own errors fail only this sample.
      const fromModel = new Set<unknown>();
      const watched: Generate = (asked) =>
        generate(asked).catch((error: unknown) => {
          fromModel.add(error);
          throw error;
        });
      try {
        const next = await solve(state, watched);
        if (!Array.isArray(next?.messages)) throw new Error("it must return the task state.");
        return { ...state, ...next };
      } catch (error) {
        if (fromModel.has(error)) throw error;
        throw lineError(state.row.line, `the function at solvers[${index}] failed: ${messageOf(error)}`);
      }
    };
  },
});
