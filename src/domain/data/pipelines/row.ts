import { z } from "zod";
import { generationSchema } from "../../runs/spec.ts";
import type { RowValues } from "../datasets/row.ts";

/** What a step sees of a row. */
export interface StepInputRow {
  /** From its source's content or its document's path, then a part for each split. Never from its position. */
  readonly id: string;
  readonly values: RowValues;
}

export const callSchema = z.object({
  step: z.string().describe("Such as `steps[1] generate`"),
  row: z.string().describe("The row that asked: this one, or one that it was split from"),
  model: z.string().describe("As the spec names it"),
  resolved_model: z.string(),
  prompt_version: z.string().nullable().describe("Of the model's system prompt, if that is a project prompt"),
  messages: z.array(z.looseObject({ role: z.string() })).describe("As sent, with any system prompt"),
  settings: generationSchema.extend({ seed: z.int() }).describe("Those that made the reply, even in an earlier run"),
  reply: z.string().nullable().describe("Null if the call failed"),
  reasoning: z.string().nullable(),
  finish_reason: z.string().nullable(),
  usage: z.object({ input_tokens: z.int(), output_tokens: z.int() }).nullable(),
  cost: z.number().nullable().describe("US dollars, when the call was made. Null if unknown"),
  run: z.string().describe("The run that made the call"),
});
export type PipelineCall = z.infer<typeof callSchema>;

export const rowStatusSchema = z.enum(["written", "filtered", "failed"]);
export type RowStatus = z.infer<typeof rowStatusSchema>;

/** A pipeline run's sample: one row, as far as it got. */
export const pipelineRowSchema = z.object({
  index: z.int(),
  id: z.string(),
  parent: z.string().nullable().describe("The row that this one was split from"),
  source: z.string().describe("The document's path, or the line of the dataset or the inline row"),
  status: rowStatusSchema,
  step: z.string().nullable().describe("Where it was filtered or failed"),
  reason: z.string().nullable(),
  output_row: z.int().nullable().describe("Its id in the output dataset"),
  values: z.record(z.string(), z.unknown()),
  calls: z.array(callSchema).describe("In order, with those of the rows that it was split from"),
});
export type PipelineRow = z.infer<typeof pipelineRowSchema>;

/** A row on its way. It counts as written until a step says otherwise. */
export type InFlightRow = Omit<PipelineRow, "index" | "output_row">;

export const rowProvenanceSchema = z.object({ run: z.string(), ...pipelineRowSchema.shape });
export type RowProvenance = z.infer<typeof rowProvenanceSchema>;
