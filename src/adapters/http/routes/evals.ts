import type { Container } from "inversify";
import { z } from "zod";
import { NamedEvals } from "../../../app/evaluation/named-evals.ts";
import { EvalResults } from "../../../app/evaluation/results/eval-results.ts";
import { evalListingSchema } from "../../../domain/evaluation/catalogue/definition.ts";
import { confusionSchema } from "../../../domain/evaluation/confusion.ts";
import { regradingSchema } from "../../../domain/evaluation/eval-spec.ts";
import { groupSummarySchema } from "../../../domain/runs/results.ts";
import { runSchema } from "../../../domain/runs/run.ts";
import { agreementRequestSchema, agreementSchema } from "../../../domain/scoring/judging/agreement.ts";
import { type ApiServer, idParams, listOf, pageSchema, skipValidation, taggedRoute } from "../api.ts";
import { problemSchema } from "../problems.ts";
import { idempotencyKeyOf, sendSubmitted, submitHeaders } from "./runs.ts";

const route = taggedRoute("runs");

export function evalRoutes(api: ApiServer, container: Container): void {
  const evals = container.get(NamedEvals);
  const results = container.get(EvalResults);

  api.get(
    "/v1/evals",
    route("List the built-in evals and the project's, by name", listOf(evalListingSchema)),
    ({ query }) => evals.list(query),
  );

  api.post(
    "/v1/runs/:id/regrade",
    {
      ...route("Score an eval's saved replies again, as a new run", {
        params: idParams,
        headers: submitHeaders,
        body: regradingSchema,
        response: { 202: runSchema, 422: problemSchema },
      }),
      // The use case validates the body in the same way as a run's spec.
      validatorCompiler: skipValidation,
    },
    async ({ params, body, headers }, reply) => {
      const run = await results.regrade(params.id, body, idempotencyKeyOf(headers));
      return sendSubmitted(run, reply);
    },
  );

  api.get(
    "/v1/runs/:id/breakdown",
    route("An eval's scores for each value of a column", {
      params: idParams,
      querystring: z.object({ by: z.string().min(1).describe("Any column of the run's dataset") }),
      response: { 200: pageSchema(groupSummarySchema) },
    }),
    async ({ params, query }) => ({ data: await results.breakdown(params.id, query.by), next_cursor: null }),
  );

  api.get(
    "/v1/runs/:id/confusion",
    route("An eval's precision and recall by class or field, and what each class was taken for", {
      params: idParams,
      querystring: z.object({
        scorer: z
          .string()
          .min(1)
          .optional()
          .describe("By default the first macro_f1, json or tool_calls, or else the first"),
      }),
      response: { 200: confusionSchema },
    }),
    ({ params, query }) => results.confusion(params.id, query.scorer),
  );

  api.get(
    "/v1/runs/:id/agreement",
    route("Measure how well an eval's scorer agrees with a column of ratings", {
      params: idParams,
      querystring: agreementRequestSchema,
      response: { 200: agreementSchema },
    }),
    ({ params, query }) => results.agreement(params.id, query),
  );
}
