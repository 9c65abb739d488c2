import { z } from "zod";
import type { CheckpointScores } from "../../../../app/training/checkpoint-scores.ts";
import { checkpointEvalSchema } from "../../../../domain/training/checkpoint-evals.ts";
import { type Api, pageQuerySchema, pageSchema } from "../../api.ts";

export function checkpointEvalRoutes(api: Api, scores: CheckpointScores): void {
  api.get(
    "/v1/runs/:id/evals",
    {
      schema: {
        tags: ["runs"],
        summary: "List the scores of a training run's checkpoints, by step. `limit` counts checkpoints",
        params: z.object({ id: z.string() }),
        querystring: pageQuerySchema,
        response: { 200: pageSchema(checkpointEvalSchema) },
      },
    },
    ({ params, query }) => scores.list(params.id, query),
  );
}
