import { z } from "zod";
import { columnsWithTargetsSchema } from "../data/datasets/columns.ts";

const column = z.string().min(1);

export const evalColumnsSchema = columnsWithTargetsSchema.safeExtend({
  choices: z
    .union([column, z.array(column).min(2)])
    .optional()
    .describe("The column with a list of choices, or one column for each"),
});
export type EvalColumns = z.infer<typeof evalColumnsSchema>;
