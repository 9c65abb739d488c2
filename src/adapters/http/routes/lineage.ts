import type { Lineages } from "../../../app/operations/lineages.ts";
import { lineageNodeSchema, lineageRequestSchema } from "../../../domain/operations/lineage.ts";
import type { Api } from "../api.ts";
import { requireFull } from "../guards/keys.ts";

export function lineageRoutes(api: Api, lineages: Lineages): void {
  api.get(
    "/v1/lineage",
    {
      schema: {
        tags: ["runs"],
        summary: "Trace a model or a dataset back through its runs, data, prompts and documents",
        querystring: lineageRequestSchema,
        response: { 200: lineageNodeSchema },
      },
    },
    ({ query, caller }) => {
      // To trace a model is to look it up, which may download its tokenizer.
      if (query.type !== "dataset") requireFull(caller, "any lineage but that of type=dataset");
      return lineages.trace(query);
    },
  );
}
