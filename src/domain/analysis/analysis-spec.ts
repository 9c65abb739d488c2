import { z } from "zod";
import { templateSchema } from "../data/datasets/row-template.ts";
import { SYSTEM_PROMPT_DEFAULT_NOTE } from "../models/chat-defaults.ts";
import { commonSpecShape } from "../runs/spec.ts";
import { opName, opSpecSchema } from "./ops/ops.ts";

const name = z.string().min(1);
const answer = z.string().min(1);

const promptSchema = z.strictObject({
  text: z.string().min(1),
  target: z.string().min(1).optional().describe("A continuation or reply that is appended to the text"),
  correct: answer.optional().describe("The token that should come next, with its leading space if it has one"),
  incorrect: answer.optional().describe("The wrong token, which `correct` is compared with"),
  corrupted: z.string().min(1).optional().describe("A variant of the text, with as many tokens and a different answer"),
  label: z
    .union([name, z.number(), z.boolean()])
    .optional()
    .describe("The prompt's group, such as one side of a concept"),
});
export type AnalysisPrompt = z.infer<typeof promptSchema>;

const columnsSchema = z.strictObject({
  input: name.optional().describe("The column that holds the text, unless there is a `template`"),
  target: name.optional(),
  correct: name.optional(),
  incorrect: name.optional(),
  corrupted: name.optional(),
  label: name.optional(),
});

export const analysisSpecSchema = z.strictObject({
  kind: z.literal("analysis"),
  model: name.describe("A local model: a checkpoint, a name under `models`, a Hub id or builtin/tiny"),
  prompts: z
    .array(z.union([promptSchema, z.string().min(1)]))
    .min(1)
    .optional()
    .describe("The texts to analyse, if there is no `dataset`"),
  ...commonSpecShape,
  dataset: commonSpecShape.dataset.optional(),
  columns: columnsSchema
    .optional()
    .describe("Maps prompt keys to columns. Not needed for chat rows, or for columns named like the keys"),
  template: templateSchema.optional().describe("Makes each row's text. {{ NAME }} stands for its column of that name"),
  answers: z
    .record(z.string(), answer)
    .optional()
    .describe("The correct answer for each label. With two answers, the other one is the incorrect answer"),
  first_token: z.boolean().optional().describe("Use only the first token of an answer that has several"),
  chat: z.boolean().optional().describe("Send each text as a user message. On by default only for chat rows"),
  system_prompt: z.string().optional().describe(`For chats. ${SYSTEM_PROMPT_DEFAULT_NOTE}`),
  prepend_bos: z.boolean().default(false).describe("Start each text with the beginning-of-text token"),
  from: name.optional().describe("An earlier analysis, whose outputs these operations can use"),
  ops: z
    .array(opSpecSchema)
    .min(1)
    .refine(
      (all) => new Set(all.map(opName)).size === all.length,
      "list each operation once, or give each its own `name`.",
    )
    .describe("The operations, which run in order"),
});
export type AnalysisSpec = z.infer<typeof analysisSpecSchema>;
