import { z } from "zod";
import { scoreSchema } from "../scoring/score.ts";

const toolCallsSchema = z.array(
  z.object({
    type: z.literal("function"),
    function: z.object({ name: z.string(), arguments: z.string().describe("JSON text") }),
  }),
);

export const evalSampleSchema = z.object({
  index: z.int(),
  row_id: z.int(),
  repeat: z.int(),
  key: z
    .string()
    .optional()
    .describe("A digest of the row's question, choices and targets, whatever the prompt. Absent from older runs"),
  status: z.enum(["scored", "unscored", "failed"]),
  input: z
    .array(z.looseObject({ role: z.string(), content: z.unknown() }))
    .describe("The messages before the last reply, including earlier replies but not the model's own system prompt"),
  target: z
    .union([z.string(), z.array(z.string())])
    .nullable()
    .describe("The right answer, or a list of answers of which any one is right"),
  target_calls: toolCallsSchema.optional().describe("The tool calls that the row expects, if it expects any"),
  choices: z.array(z.string()).optional().describe("The choices, in the order shown to the model"),
  groups: z.record(z.string(), z.string()).optional().describe("The row's value in each `group_by` column"),
  output: z.string().nullable().describe("The reply without its reasoning; null if the model gave none"),
  tool_calls: toolCallsSchema.optional().describe("The calls of the last reply, if it made any or was offered tools"),
  reasoning: z.string().nullable(),
  truncated: z.boolean().describe("The reply was cut off at max_tokens"),
  scores: z.record(z.string(), scoreSchema),
  usage: z.object({ input_tokens: z.int(), output_tokens: z.int() }).nullable(),
  cost: z.number().nullable().describe("US dollars. Null when unknown, and 0 from the cache"),
  latency_ms: z
    .number()
    .nullable()
    .describe("The latency of the successful attempt. For a cached reply, that of the original call"),
  cached: z.boolean(),
  error: z.string().nullable(),
});
export type EvalSample = z.infer<typeof evalSampleSchema>;

export function targetsOf({ target }: Pick<EvalSample, "target">): string[] {
  return [target ?? []].flat();
}
