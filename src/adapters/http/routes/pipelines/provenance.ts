import { z } from "zod";
import type { Provenance } from "../../../../app/data/pipelines/provenance.ts";
import { pipelineRowSchema, rowProvenanceSchema, rowStatusSchema } from "../../../../domain/data/pipelines/row.ts";
import { type Api, pageQuerySchema, pageSchema } from "../../api.ts";

export function provenanceRoutes(api: Api, provenance: Provenance): void {
  api.get(
    "/v1/runs/:id/rows",
    {
      schema: {
        tags: ["runs"],
        summary: "List a pipeline run's rows, with their calls, and the reason for each that was left out",
        params: z.object({ id: z.string() }),
        querystring: pageQuerySchema.extend({ status: rowStatusSchema.optional() }),
        response: { 200: pageSchema(pipelineRowSchema) },
      },
    },
    ({ params, query }) => provenance.rows(params.id, query.status, query),
  );

  api.get(
    "/v1/datasets/:ref/rows/:id/provenance",
    {
      schema: {
        tags: ["datasets"],
        summary: "Trace a row of a pipeline's output to its source and the calls that made it",
        params: z.object({ ref: z.string(), id: z.coerce.number().int().min(0) }),
        response: { 200: rowProvenanceSchema },
      },
    },
    ({ params }) => provenance.ofRow(params.ref, params.id),
  );
}
