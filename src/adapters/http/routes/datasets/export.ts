import { Readable } from "node:stream";
import { z } from "zod";
import type { ExportDataset } from "../../../../app/data/datasets/export-dataset.ts";
import { type ExportFormat, exportFormatSchema } from "../../../../domain/data/datasets/import-export.ts";
import type { Api } from "../../api.ts";

const CONTENT_TYPES: Record<ExportFormat, string> = {
  jsonl: "application/x-ndjson",
  csv: "text/csv; charset=utf-8",
  parquet: "application/vnd.apache.parquet",
};

export function datasetExportRoutes(api: Api, exportDataset: ExportDataset): void {
  api.get(
    "/v1/datasets/:ref/export",
    {
      schema: {
        tags: ["datasets"],
        summary: "Download a dataset as a file",
        params: z.object({ ref: z.string() }),
        querystring: z.strictObject({ format: exportFormatSchema.default("jsonl") }),
      },
    },
    async ({ params, query: { format } }, reply) => {
      const { dataset, bytes } = await exportDataset.run(params.ref, format);
      return reply
        .type(CONTENT_TYPES[format])
        .header("content-disposition", `attachment; filename="${dataset.name}.${format}"`)
        .send(Readable.from(bytes, { objectMode: false }));
    },
  );
}
