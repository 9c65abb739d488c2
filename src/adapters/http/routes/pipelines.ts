import type { Container } from "inversify";
import { z } from "zod";
import { NamedPipelines } from "../../../app/data/pipelines/named-pipelines.ts";
import { PipelineProvenance } from "../../../app/data/pipelines/provenance.ts";
import { PipelineStaleness } from "../../../app/data/pipelines/staleness.ts";
import { pipelineListingSchema } from "../../../domain/data/pipelines/project-pipeline.ts";
import { pipelineRowSchema, rowProvenanceSchema, rowStatusSchema } from "../../../domain/data/pipelines/row.ts";
import { pipelineStatusSchema } from "../../../domain/data/pipelines/staleness.ts";
import { type ApiServer, idParams, listOf, pageSchema, taggedRoute } from "../api.ts";

const route = taggedRoute("pipelines");
const runRoute = taggedRoute("runs");
const datasetRoute = taggedRoute("datasets");

export function pipelineRoutes(api: ApiServer, container: Container): void {
  const pipelines = container.get(NamedPipelines);
  const staleness = container.get(PipelineStaleness);
  const provenance = container.get(PipelineProvenance);

  api.get("/v1/pipelines", route("List the project's pipelines, by name", listOf(pipelineListingSchema)), ({ query }) =>
    pipelines.list(query),
  );

  api.get(
    "/v1/pipelines/status",
    route("Say which pipelines' outputs are out of date and why, in one page, sources first", {
      response: { 200: pageSchema(pipelineStatusSchema) },
    }),
    async () => ({ data: await staleness.status(), next_cursor: null }),
  );

  api.get(
    "/v1/runs/:id/rows",
    runRoute("List a pipeline run's rows, with their calls, and the reason for each that was left out", {
      params: idParams,
      ...listOf(pipelineRowSchema, { status: rowStatusSchema.optional() }),
    }),
    ({ params, query }) => provenance.rows(params.id, query.status, query),
  );

  api.get(
    "/v1/datasets/:ref/rows/:id/provenance",
    datasetRoute("Trace a row of a pipeline's output to its source and the calls that made it", {
      params: z.object({ ref: z.string(), id: z.coerce.number().int().min(0) }),
      response: { 200: rowProvenanceSchema },
    }),
    ({ params }) => provenance.ofRow(params.ref, params.id),
  );
}
