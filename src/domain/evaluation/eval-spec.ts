import { z } from "zod";
import { rowMappingSchema } from "../data/datasets/columns.ts";
import { maxCostSchema } from "../models/calls/settings.ts";
import { exportSettingsSchema } from "../models/export.ts";
import { promptRefSchema } from "../models/prompts.ts";
import { steeringSchema } from "../models/steering.ts";
import { commonSpecShape, generationSchema, positiveInt } from "../runs/spec.ts";
import { scorerName, scorerSpecSchema } from "../scoring/scorers/scorers.ts";
import { evalColumnsSchema } from "./eval-columns.ts";
import { reducerSchema } from "./reducers.ts";
import { solverSpecSchema } from "./solvers/solvers.ts";

const name = z.string().min(1);

/** An eval spec as submitted. It has no defaults, because a named eval's settings take priority over them. */
export const evalRequestSchema = z.strictObject({
  kind: z.literal("eval"),
  model: name.describe("A checkpoint, a name under `models`, provider:model, a Hub id or builtin/tiny"),
  backend: name.optional().describe("A provider. By default the model's own, or `local`"),
  steering: steeringSchema.optional().describe("A direction from an analysis, in place of any that the model has"),
  export: exportSettingsSchema
    .optional()
    .describe("Score a checkpoint's weights as an export with this `format` and `dtype` rounds them"),
  eval: name.optional().describe("A built-in or project eval, which gives the keys that are left out"),
  eval_hash: name.optional().describe("The hash of a project eval's module. A run refuses a module that has changed"),
  name: name.optional().describe("The task's label in reports"),
  ...commonSpecShape,
  dataset: commonSpecShape.dataset.optional().describe("`name` or `name@version`. Required without `eval`"),
  seed: commonSpecShape.seed.unwrap().optional().describe("0 by default"),
  ...rowMappingSchema.shape,
  prompt: promptRefSchema.optional().describe("A versioned prompt, such as persona@v2, which gives `system_prompt`"),
  columns: evalColumnsSchema.optional().describe("Not needed for chat rows"),
  solvers: z.array(solverSpecSchema).optional().describe("The steps from a row to a reply. [generate] by default"),
  scorers: z
    .array(scorerSpecSchema)
    .min(1)
    .refine(
      (all) => new Set(all.map(scorerName)).size === all.length,
      "list each scorer once, or give each its own `name`.",
    )
    .optional()
    .describe("[exact] by default"),
  generation: generationSchema.optional().describe("Overrides the model's own generation settings"),
  repeats: positiveInt.max(1000).optional().describe("Replies for each row. 1 by default"),
  reducer: reducerSchema.optional().describe("How a row's repeats become one score. Their mean by default"),
  group_by: z
    .union([name, z.array(name)])
    .optional()
    .describe("Columns to break the scores down by"),
  concurrency: positiveInt.max(4096).optional().describe("Requests in flight, 128 by default"),
  cache: z
    .boolean()
    .optional()
    .describe(
      "Reuse the stored reply to the same request, row and repeat. By default, only if the model cannot have changed",
    ),
  max_cost: maxCostSchema.optional(),
  replies_from: name.optional().describe("An eval run whose saved replies are scored, without asking the model"),
});
export type EvalRequest = z.infer<typeof evalRequestSchema>;

/** The spec keys that a regrade can change, because they do not affect the model's replies. */
export const regradingSchema = evalRequestSchema.pick({
  scorers: true,
  reducer: true,
  group_by: true,
  name: true,
  note: true,
  concurrency: true,
  cache: true,
  max_cost: true,
});

export type Regrading = z.input<typeof regradingSchema>;

const { shape } = evalRequestSchema;

/** An eval spec as stored, with every default filled in. */
export const evalSpecSchema = evalRequestSchema.extend({
  dataset: commonSpecShape.dataset,
  seed: commonSpecShape.seed,
  solvers: shape.solvers.unwrap().default(["generate"]),
  scorers: shape.scorers.unwrap().default(["exact"]),
  generation: shape.generation.unwrap().default({}),
  repeats: shape.repeats.unwrap().default(1),
  reducer: shape.reducer.unwrap().default("mean"),
  group_by: shape.group_by
    .unwrap()
    .default([])
    .transform((columns) => [columns].flat()),
  concurrency: shape.concurrency.unwrap().default(128),
});
export type EvalSpec = z.infer<typeof evalSpecSchema>;

/** An eval spec without the keys that choose the model, so that it can be run on many models. */
export const evalTaskSchema = evalRequestSchema.omit({
  kind: true,
  model: true,
  backend: true,
  revision: true,
  renderer: true,
  steering: true,
  export: true,
  replies_from: true,
});
export type EvalTask = z.infer<typeof evalTaskSchema>;

const taskOrNameSchema = z.union([z.string().min(1), evalTaskSchema]);

export const evalListSchema = z
  .array(taskOrNameSchema)
  .min(1)
  .refine(
    (all) => new Set(all.map((each) => namedTask(each).name)).size === all.length,
    "list each eval once, or give each its own `name`.",
  );

export function namedTask(written: z.infer<typeof taskOrNameSchema>): EvalTask & { name: string } {
  const task: EvalTask = typeof written === "string" ? { eval: written } : written;
  return { ...task, name: task.name ?? task.eval ?? task.dataset?.split("@")[0] ?? "eval" };
}
