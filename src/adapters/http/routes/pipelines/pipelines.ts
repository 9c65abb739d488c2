import type { NamedPipelines } from "../../../../app/data/pipelines/named-pipelines.ts";
import type { Staleness } from "../../../../app/data/pipelines/staleness/staleness.ts";
import { pipelineListingSchema } from "../../../../domain/data/pipelines/project-pipeline.ts";
import { pipelineStatusSchema } from "../../../../domain/data/pipelines/staleness.ts";
import { type Api, pageQuerySchema, pageSchema } from "../../api.ts";

const tags = ["pipelines"];

export function pipelineRoutes(api: Api, pipelines: NamedPipelines, staleness: Staleness): void {
  api.get(
    "/v1/pipelines",
    {
      schema: {
        tags,
        summary: "List the project's pipelines, by name",
        querystring: pageQuerySchema,
        response: { 200: pageSchema(pipelineListingSchema) },
      },
    },
    ({ query }) => pipelines.list(query),
  );

  api.get(
    "/v1/pipelines/status",
    {
      schema: {
        tags,
        summary: "Say which pipelines' outputs are out of date and why, in one page, sources first",
        response: { 200: pageSchema(pipelineStatusSchema) },
      },
    },
    async () => ({ data: await staleness.status(), next_cursor: null }),
  );
}
