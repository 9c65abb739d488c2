import { z } from "zod";
import { withDefaults } from "../../models/chat-defaults.ts";
import { describeSteering } from "../../models/steering.ts";
import { type EvalRequest, type EvalTask, evalListSchema, evalRequestSchema } from "../eval-spec.ts";

const MAX_CELLS = 400;

const modelSchema = evalRequestSchema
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
      .describe("The row's name. By default, the model's name with any prompt or steering"),
  });
type LeaderboardModel = z.infer<typeof modelSchema> & { label: string };

const modelOrNameSchema = z.union([z.string().min(1), modelSchema]);

export const leaderboardSpecSchema = z
  .strictObject({
    name: z.string().min(1).optional().describe("The report's title"),
    models: z
      .array(modelOrNameSchema)
      .min(1)
      .refine(
        (all) => new Set(all.map((each) => leaderboardModelOf(each).label)).size === all.length,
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

export function leaderboardModelOf(written: z.infer<typeof modelOrNameSchema>): LeaderboardModel {
  if (typeof written === "string") return { model: written, label: written };
  const { model, prompt, steering, label } = written;
  const parts = [model, prompt, steering && describeSteering(steering)];
  return { ...written, label: label ?? parts.filter(Boolean).join(" + ") };
}

/** The eval request for one leaderboard cell. The model's settings define the row, so they override the eval's. */
export function cellRequest({ label: _, ...model }: LeaderboardModel, task: EvalTask): EvalRequest {
  const generation = withDefaults(task.generation, model.generation);
  const { prompt, system_prompt } = (model.prompt ?? model.system_prompt) !== undefined ? model : task;
  return { kind: "eval", ...task, ...model, prompt, system_prompt, generation };
}

/** A leaderboard's spec as a user writes it. */
export type WrittenLeaderboardSpec = z.input<typeof leaderboardSpecSchema>;
