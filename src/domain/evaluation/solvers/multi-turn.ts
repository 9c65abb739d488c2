import { z } from "zod";
import { listCell } from "../../data/datasets/chat-cells.ts";
import { templateSchema } from "../../data/datasets/row-template.ts";
import { answered, defineSolver, fill, say } from "./solver.ts";

export const multiTurn = defineSolver({
  options: z
    .strictObject({
      type: z.literal("multi_turn"),
      turns: z.array(templateSchema).min(1).optional().describe("What the user says after each reply"),
      column: z.string().min(1).optional().describe("The column with each row's own list of turns"),
    })
    .refine(({ turns, column }) => (turns === undefined) !== (column === undefined), "set either turns or column."),
  create:
    ({ turns = [], column }) =>
    async (start, generate) => {
      const followUps = column === undefined ? turns.map((turn) => fill(turn, start)) : listCell(start.row, column);
      let state = await answered(start, generate);
      for (const turn of followUps) state = await generate(say(state, "user", turn));
      return state;
    },
});
