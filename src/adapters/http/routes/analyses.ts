import type { Container } from "inversify";
import { z } from "zod";
import { AnalysisReports } from "../../../app/analysis/analysis-reports.ts";
import { storedOperationSchema } from "../../../domain/analysis/report.ts";
import { type ApiServer, idParams, listOf, taggedRoute } from "../api.ts";

const route = taggedRoute("runs");
const params = z.object({ id: z.string(), name: z.string() });
const listingSchema = storedOperationSchema.omit({ data: true, figures: true });

export function analysisRoutes(api: ApiServer, container: Container): void {
  const reports = container.get(AnalysisReports);

  api.get(
    "/v1/runs/:id/operations",
    route("List the operations that an analysis has finished", { params: idParams, ...listOf(listingSchema) }),
    async ({ params: { id }, query }) => {
      const page = await reports.operations(id, query);
      return { ...page, data: page.data.map((operation) => listingSchema.parse(operation)) };
    },
  );

  api.get(
    "/v1/runs/:id/operations/:name",
    route("Read an operation's result, with its data and figures", {
      params,
      response: { 200: storedOperationSchema },
    }),
    ({ params: { id, name } }) => reports.operation(id, name),
  );

  api.get(
    "/v1/runs/:id/operations/:name/files/:file",
    route("Download a file that an operation wrote", { params: params.extend({ file: z.string() }) }),
    async ({ params: { id, name, file } }, reply) => {
      const content = await reports.file(id, name, file);
      return reply.type("application/octet-stream").send(content);
    },
  );
}
