import type { Container } from "inversify";
import { ComparisonPages } from "../../../app/evaluation/comparison/comparison-pages.ts";
import { Comparisons } from "../../../app/evaluation/comparison/comparisons.ts";
import {
  comparisonSchema,
  flipQuerySchema,
  flipSchema,
  runPairSchema,
} from "../../../domain/evaluation/comparison/comparison.ts";
import { type ApiServer, pageQuerySchema, pageSchema, taggedRoute } from "../api.ts";

const route = taggedRoute("comparisons");

export function comparisonRoutes(api: ApiServer, container: Container): void {
  const comparisons = container.get(Comparisons);
  const pages = container.get(ComparisonPages);

  api.get(
    "/v1/comparisons",
    route("Compare two eval runs, row by row", { querystring: runPairSchema, response: { 200: comparisonSchema } }),
    ({ query }) => comparisons.compare(query),
  );

  api.get(
    "/v1/comparisons/flips",
    route("List the rows whose score changed, with both replies, the worst first", {
      querystring: flipQuerySchema.extend(pageQuerySchema.shape),
      response: { 200: pageSchema(flipSchema) },
    }),
    ({ query: { limit, cursor, ...query } }) => comparisons.flips(query, { limit, cursor }),
  );

  api.get(
    "/v1/comparisons/markdown",
    route("Get a comparison as Markdown", { querystring: runPairSchema }),
    async ({ query }, reply) => {
      const markdown = await comparisons.markdown(query);
      return reply.type("text/markdown; charset=utf-8").send(markdown);
    },
  );

  api.get(
    "/v1/comparisons/html",
    route("Get a comparison as an HTML report", { querystring: runPairSchema }),
    async ({ query }, reply) => {
      const page = await pages.pair(query);
      return reply.type("text/html; charset=utf-8").send(page);
    },
  );
}
