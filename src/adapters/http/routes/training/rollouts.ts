import { z } from "zod";
import type { StoredRollouts } from "../../../../app/training/rl/stored-rollouts.ts";
import { rolloutSampleSchema } from "../../../../domain/training/rl/rollout-sample.ts";
import { type Api, pageQuerySchema, pageSchema } from "../../api.ts";

export function rolloutRoutes(api: Api, rollouts: StoredRollouts): void {
  api.get(
    "/v1/runs/:id/steps/:step/rollouts",
    {
      schema: {
        tags: ["runs"],
        summary: "List the rollouts of one step of a grpo or distill run, by group",
        params: z.object({
          id: z.string(),
          step: z.coerce
            .number()
            .int()
            .min(0)
            .max(2 ** 31),
        }),
        querystring: pageQuerySchema,
        response: { 200: pageSchema(rolloutSampleSchema) },
      },
    },
    ({ params, query }) => rollouts.ofStep(params.id, params.step, query),
  );
}
