import type { NamedEvals } from "../../../../app/evaluation/named/named-evals.ts";
import { evalListingSchema } from "../../../../domain/evaluation/catalogue/listing.ts";
import { type Api, pageQuerySchema, pageSchema } from "../../api.ts";

export function evalRoutes(api: Api, evals: NamedEvals): void {
  api.get(
    "/v1/evals",
    {
      schema: {
        tags: ["runs"],
        summary: "List the built-in evals and the project's, by name",
        querystring: pageQuerySchema,
        response: { 200: pageSchema(evalListingSchema) },
      },
    },
    ({ query }) => evals.list(query),
  );
}
