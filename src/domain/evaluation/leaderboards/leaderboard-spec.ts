import { z } from "zod";
import { withDefaults } from "../../models/chat-defaults.ts";
import { describeSteering } from "../../models/steering.ts";
import { type EvalRequest, evalRequestSchema } from "../eval-spec.ts";
import { type EvalTask, evalListSchema } from "../eval-task.ts";

const MAX_CELLS = 400;

const entrantSchema = evalRequestSchema
  .pick({
    model: true,
    backend: true,
    revision: true,
    renderer: true,
    steering: true,
    system_prompt: true,
    prompt: true,
    generation: true,
  })
  .extend({
    label: z
      .string()
      .min(1)
      .optional()
      .describe("The row's name. By default, the model's, with any prompt or steering"),
  });
export type Entrant = z.infer<typeof entrantSchema> & { label: string };

const entrantOrNameSchema = z.union([z.string().min(1), entrantSchema]);

export const leaderboardSpecSchema = z
  .strictObject({
    name: z.string().min(1).optional().describe("The report's title"),
    models: z
      .array(entrantOrNameSchema)
      .min(1)
      .refine(
        (all) => new Set(all.map((each) => entrantOf(each).label)).size === all.length,
        "list each model once, or give each its own `label`.",
      )
      .describe("The first is the baseline, which the others are tested against"),
    evals: evalListSchema.describe("Names, or eval specs without a model"),
    limit: evalRequestSchema.shape.limit.describe("For each eval that sets no limit of its own"),
  })
  .refine(
    ({ models, evals }) => models.length * evals.length <= MAX_CELLS,
    `A leaderboard holds up to ${MAX_CELLS} runs, one for each model and eval. Split it.`,
  );

export function entrantOf(written: z.infer<typeof entrantOrNameSchema>): Entrant {
  if (typeof written === "string") return { model: written, label: written };
  const { model, prompt, steering, label } = written;
  const parts = [model, prompt, steering && describeSteering(steering)];
  return { ...written, label: label ?? parts.filter(Boolean).join(" + ") };
}

/** Where both have a setting, the model's wins: it is what sets that row apart. */
export function cellRequest({ label: _, ...entrant }: Entrant, task: EvalTask): EvalRequest {
  const generation = withDefaults(task.generation, entrant.generation);
  const { prompt, system_prompt } = (entrant.prompt ?? entrant.system_prompt) !== undefined ? entrant : task;
  return { kind: "eval", ...task, ...entrant, prompt, system_prompt, generation };
}
