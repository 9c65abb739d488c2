import type { Container } from "inversify";
import { z } from "zod";
import { CheckpointScores } from "../../../app/training/checkpoint-evals.ts";
import { CheckpointRemoval } from "../../../app/training/checkpoint-removal.ts";
import { StoredRollouts } from "../../../app/training/rl/stored-rollouts.ts";
import { Suspects } from "../../../app/tuning/suspects.ts";
import { checkpointEvalSchema } from "../../../domain/training/checkpoint-evals.ts";
import { rolloutSampleSchema } from "../../../domain/training/rl/rollout-sample.ts";
import { suspectSchema } from "../../../domain/tuning/tune-result.ts";
import { type ApiServer, deletedSchema, idParams, listOf, taggedRoute } from "../api.ts";
import { problemSchema } from "../problems.ts";

const route = taggedRoute("runs");

export function trainingRoutes(api: ApiServer, container: Container): void {
  const scores = container.get(CheckpointScores);
  const removal = container.get(CheckpointRemoval);
  const suspects = container.get(Suspects);
  const rollouts = container.get(StoredRollouts);

  api.get(
    "/v1/runs/:id/evals",
    route("List the scores of a training run's checkpoints, by step. `limit` counts checkpoints", {
      params: idParams,
      ...listOf(checkpointEvalSchema),
    }),
    ({ params, query }) => scores.list(params.id, query),
  );

  api.get(
    "/v1/runs/:id/suspects",
    route("List the training rows of a tune run that are probably mislabelled, most suspect first", {
      params: idParams,
      ...listOf(suspectSchema),
    }),
    ({ params, query }) => suspects.list(params.id, query),
  );

  api.delete(
    "/v1/runs/:id/checkpoints/:name",
    route("Delete one checkpoint that nothing uses, with its files", {
      params: z.object({ id: z.string(), name: z.string().describe("Such as `000020`, `best` or `final`") }),
      response: { 204: deletedSchema, 409: problemSchema },
    }),
    async ({ params }, reply) => {
      await removal.delete(params.id, params.name);
      return reply.status(204).send();
    },
  );

  api.get(
    "/v1/runs/:id/steps/:step/rollouts",
    route("List the rollouts of one step of a grpo or distill run, by group", {
      params: z.object({
        id: z.string(),
        step: z.coerce
          .number()
          .int()
          .min(0)
          .max(2 ** 31),
      }),
      ...listOf(rolloutSampleSchema),
    }),
    ({ params, query }) => rollouts.ofStep(params.id, params.step, query),
  );
}
