import { z } from "zod";
import type { EvalResults } from "../../../../app/evaluation/results/eval-results.ts";
import { regradingSchema } from "../../../../domain/evaluation/eval-spec.ts";
import { groupSummarySchema } from "../../../../domain/runs/results.ts";
import { runSchema } from "../../../../domain/runs/run.ts";
import { type Api, pageSchema } from "../../api.ts";
import { problemSchema } from "../../problems.ts";
import { idempotencyKeyOf, sendSubmitted, submitHeaders } from "../runs/runs.ts";

const tags = ["runs"];
const params = z.object({ id: z.string() });

export function evalResultRoutes(api: Api, results: EvalResults): void {
  api.post(
    "/v1/runs/:id/regrade",
    {
      schema: {
        tags,
        summary: "Score an eval's saved replies again, as a new run",
        params,
        headers: submitHeaders,
        body: regradingSchema,
        response: { 202: runSchema, 422: problemSchema },
      },
      // The use case checks the body as it would a spec.
      validatorCompiler: () => () => true,
    },
    async ({ params, body, headers }, reply) => {
      const run = await results.regrade(params.id, body, idempotencyKeyOf(headers));
      return sendSubmitted(run, reply);
    },
  );

  api.get(
    "/v1/runs/:id/breakdown",
    {
      schema: {
        tags,
        summary: "An eval's scores for each value of a column",
        params,
        querystring: z.object({ by: z.string().min(1).describe("Any column of the run's dataset") }),
        response: { 200: pageSchema(groupSummarySchema) },
      },
    },
    async ({ params, query }) => ({ data: await results.breakdown(params.id, query.by), next_cursor: null }),
  );
}
