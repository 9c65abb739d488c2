import { z } from "zod";
import type { Datasets } from "../../../../app/datasets/datasets.ts";
import { agreementOf } from "../../../../app/evaluation/results/agreement.ts";
import type { Runs } from "../../../../app/runs/runs.ts";
import { agreementRequestSchema, agreementSchema } from "../../../../domain/evaluation/judging/agreement.ts";
import type { Api } from "../../api.ts";

export function agreementRoutes(api: Api, runs: Runs, datasets: Datasets): void {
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
    ({ params, query }) => agreementOf(runs, datasets, params.id, query),
  );
}
