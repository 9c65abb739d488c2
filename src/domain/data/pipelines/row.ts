import { z } from "zod";
import { generationSchema } from "../../runs/spec.ts";
import type { RowValues } from "../datasets/row.ts";

/** The part of a pipeline row that a step sees. */
export interface StepInputRow {
  /** A hash of the source row's content or document path (never its position), plus a suffix for each split. */
  readonly id: string;
  readonly values: RowValues;
}

export const callSchema = z.object({
  step: z.string().describe("Such as `steps[1] generate`"),
  row: z.string().describe("The row that made the call: this row, or one that it was split from"),
  model: z.string().describe("The model's name in the spec"),
  resolved_model: z.string(),
  prompt_version: z
    .string()
    .nullable()
    .describe("The version of the model's system prompt, if that is a project prompt"),
  messages: z
    .array(z.looseObject({ role: z.string() }))
    .describe("The messages as they were sent, with any system prompt"),
  settings: generationSchema
    .extend({ seed: z.int() })
    .describe("The settings that produced the reply, even in an earlier run"),
  reply: z.string().nullable().describe("Null if the call failed"),
  reasoning: z.string().nullable(),
  finish_reason: z.string().nullable(),
  usage: z.object({ input_tokens: z.int(), output_tokens: z.int() }).nullable(),
  cost: z.number().nullable().describe("US dollars, when the call was made. Null if unknown"),
  run: z.string().describe("The run that made the call"),
});
export type PipelineCall = z.infer<typeof callSchema>;

export const rowStatusSchema = z.enum(["written", "filtered", "failed"]);
export type PipelineRowStatus = z.infer<typeof rowStatusSchema>;

/** One row as a pipeline run stores it, with its final status and the model calls that produced it. */
export const pipelineRowSchema = z.object({
  index: z.int(),
  id: z.string(),
  parent: z.string().nullable().describe("The row that this one was split from"),
  source: z.string().describe("The document's path, or the line of the dataset or the inline row"),
  status: rowStatusSchema,
  step: z.string().nullable().describe("The step at which the row was filtered or failed"),
  reason: z.string().nullable(),
  output_row: z.int().nullable().describe("The row's id in the output dataset"),
  values: z.record(z.string(), z.unknown()),
  calls: z
    .array(callSchema)
    .describe("The row's model calls in order, including those of the rows that it was split from"),
});
export type PipelineRow = z.infer<typeof pipelineRowSchema>;

/** A row passing through a pipeline's steps. Its status is `written` unless a step has filtered or failed it. */
export type InFlightRow = Omit<PipelineRow, "index" | "output_row">;

export const rowProvenanceSchema = z.object({ run: z.string(), ...pipelineRowSchema.shape });
export type RowProvenance = z.infer<typeof rowProvenanceSchema>;
