import { z } from "zod";
import type { DatasetReports } from "../../../../app/data/datasets/dataset-reports.ts";
import type { Datasets } from "../../../../app/data/datasets/datasets.ts";
import { derive } from "../../../../app/data/datasets/derive.ts";
import { derivationSchema, deriveRequestSchema } from "../../../../domain/data/datasets/derivation.ts";
import {
  previewRequestSchema,
  previewSchema,
  reportRequestSchema,
  reportSchema,
} from "../../../../domain/data/datasets/report.ts";
import type { Api } from "../../api.ts";
import { hangUpSignal } from "../../hang-up.ts";

const tags = ["datasets"];
const params = z.object({ ref: z.string().describe("`name` for the newest version, or `name@version`") });

/** The dataset routes whose bodies are JSON, and not a file. */
export function datasetToolRoutes(api: Api, datasets: Datasets, reports: DatasetReports): void {
  api.post(
    "/v1/datasets/derive",
    {
      schema: {
        tags,
        summary: "Make a dataset from others",
        body: deriveRequestSchema,
        response: { 200: derivationSchema, 201: derivationSchema },
      },
    },
    async ({ body }, reply) =>
      reply.status(body.dry_run ? 200 : 201).send(await derive(datasets, body, hangUpSignal(reply))),
  );

  api.post(
    "/v1/datasets/:ref/report",
    {
      schema: {
        tags,
        summary: "Find what would go wrong in training",
        params,
        body: reportRequestSchema,
        response: { 200: reportSchema },
      },
    },
    ({ params, body }, reply) => reports.report(params.ref, body, hangUpSignal(reply)),
  );

  api.post(
    "/v1/datasets/:ref/preview",
    {
      schema: {
        tags,
        summary: "Show rows as the tokens that training would see",
        params,
        body: previewRequestSchema,
        response: { 200: previewSchema },
      },
    },
    ({ params, body }) => reports.preview(params.ref, body),
  );
}
