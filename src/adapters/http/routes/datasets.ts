import type { Container } from "inversify";
import { z } from "zod";
import { DatasetReporter } from "../../../app/data/datasets/dataset-reports.ts";
import { Datasets } from "../../../app/data/datasets/datasets.ts";
import { derive } from "../../../app/data/datasets/derive.ts";
import { ExportDataset } from "../../../app/data/datasets/export-dataset.ts";
import { ImportDataset } from "../../../app/data/datasets/import-dataset.ts";
import { DeletionService } from "../../../app/operations/deletions.ts";
import { datasetRowSchema, datasetSchema } from "../../../domain/data/datasets/dataset.ts";
import { derivationSchema, deriveRequestSchema } from "../../../domain/data/datasets/derivation.ts";
import {
  type DatasetExportFormat,
  exportFormatSchema,
  hubImportSchema,
} from "../../../domain/data/datasets/import-export.ts";
import {
  previewRequestSchema,
  previewSchema,
  reportRequestSchema,
  reportSchema,
} from "../../../domain/data/datasets/report.ts";
import { MAX_PAGE_SIZE } from "../../../domain/page.ts";
import { selectRows } from "../../../domain/runs/spec.ts";
import { type ApiServer, deletedSchema, hangUpSignal, listOf, pageSchema, sendDownload, taggedRoute } from "../api.ts";
import { problemSchema } from "../problems.ts";

const route = taggedRoute("datasets");
const params = z.object({ ref: z.string().describe("`name` for the newest version, or `name@version`") });
const CONTENT_TYPES: Record<DatasetExportFormat, string> = {
  jsonl: "application/x-ndjson",
  csv: "text/csv; charset=utf-8",
  parquet: "application/vnd.apache.parquet",
};

export function datasetRoutes(api: ApiServer, container: Container): void {
  const datasets = container.get(Datasets);
  const reports = container.get(DatasetReporter);
  const importDataset = container.get(ImportDataset);
  const exportDataset = container.get(ExportDataset);
  const deletions = container.get(DeletionService);

  api.get("/v1/datasets", route("List every version, newest first", listOf(datasetSchema)), ({ query }) =>
    datasets.list(query),
  );

  api.get(
    "/v1/datasets/:ref",
    route("Describe a dataset", { params, response: { 200: datasetSchema } }),
    ({ params }) => datasets.get(params.ref),
  );

  api.get(
    "/v1/datasets/:ref/rows",
    route("List a dataset's rows", { params, ...listOf(datasetRowSchema) }),
    async ({ params, query }) => {
      const page = await datasets.rows(await datasets.get(params.ref), query);
      return { ...page, data: page.data.map(({ id, values }) => ({ id, values })) };
    },
  );

  api.get(
    "/v1/datasets/:ref/sample",
    route("Draw rows at random: those that a run with this `limit` and `seed` would use", {
      params,
      querystring: z.strictObject({
        count: z.coerce.number().int().min(1).max(MAX_PAGE_SIZE).default(10),
        seed: z.coerce.number().int().min(0).default(0),
      }),
      response: { 200: pageSchema(datasetRowSchema) },
    }),
    async ({ params, query: { count, seed } }) => {
      const dataset = await datasets.get(params.ref);
      const rows = await datasets.rowsById(dataset, selectRows(dataset.rows, { limit: count, seed }));
      return { data: rows.map(({ id, values }) => ({ id, values })), next_cursor: null };
    },
  );

  api.post(
    "/v1/datasets/derive",
    route("Make a dataset from others", {
      body: deriveRequestSchema,
      response: { 200: derivationSchema, 201: derivationSchema },
    }),
    async ({ body }, reply) =>
      reply.status(body.dry_run ? 200 : 201).send(await derive(datasets, body, hangUpSignal(reply))),
  );

  api.post(
    "/v1/datasets/:ref/report",
    route("Find what would go wrong in training", {
      params,
      body: reportRequestSchema,
      response: { 200: reportSchema },
    }),
    ({ params, body }, reply) => reports.report(params.ref, body, hangUpSignal(reply)),
  );

  api.post(
    "/v1/datasets/:ref/preview",
    route("Show rows as the tokens that training would see", {
      params,
      body: previewRequestSchema,
      response: { 200: previewSchema },
    }),
    ({ params, body }) => reports.preview(params.ref, body),
  );

  api.post(
    "/v1/datasets/import",
    route("Import a split from the Hugging Face Hub. Hanging up cancels it", {
      body: hubImportSchema,
      response: { 201: datasetSchema },
    }),
    async ({ body }, reply) => reply.status(201).send(await importDataset.run(body, hangUpSignal(reply))),
  );

  api.get(
    "/v1/datasets/:ref/export",
    route("Download a dataset as a file", {
      params: z.object({ ref: z.string() }),
      querystring: z.strictObject({ format: exportFormatSchema.default("jsonl") }),
    }),
    async ({ params, query: { format } }, reply) => {
      const { dataset, bytes } = await exportDataset.run(params.ref, format);
      return sendDownload(reply, { filename: `${dataset.name}.${format}`, contentType: CONTENT_TYPES[format] }, bytes);
    },
  );

  api.delete(
    "/v1/datasets/:ref",
    route("Delete a version that nothing uses, or all of a name's", {
      params: z.object({ ref: z.string().describe("`name@version`, or a `name` that has one version") }),
      querystring: z.strictObject({ all: z.enum(["true", "false"]).optional().describe("Every version of `name`") }),
      response: { 204: deletedSchema, 409: problemSchema },
    }),
    async ({ params, query }, reply) => {
      await deletions.dataset(params.ref, { all: query.all === "true" });
      return reply.status(204).send();
    },
  );
}
