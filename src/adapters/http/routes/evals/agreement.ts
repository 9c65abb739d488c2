import { z } from "zod";
import type { EvalResults } from "../../../../app/evaluation/results/eval-results.ts";
import { agreementRequestSchema, agreementSchema } from "../../../../domain/scoring/judging/agreement.ts";
import type { Api } from "../../api.ts";

export function agreementRoutes(api: Api, results: EvalResults): void {
  api.get(
    "/v1/runs/:id/agreement",
    {
      schema: {
        tags: ["runs"],
        summary: "Measure how well an eval's scorer agrees with a column of ratings",
        params: z.object({ id: z.string() }),
        querystring: agreementRequestSchema,
        response: { 200: agreementSchema },
      },
    },
    ({ params, query }) => results.agreement(params.id, query),
  );
}
