import type { ImportDataset } from "../../../../app/data/datasets/import-dataset.ts";
import { datasetSchema } from "../../../../domain/data/datasets/dataset.ts";
import { hubImportSchema } from "../../../../domain/data/datasets/import-export.ts";
import type { Api } from "../../api.ts";
import { hangUpSignal } from "../../hang-up.ts";

export function datasetImportRoutes(api: Api, importDataset: ImportDataset): void {
  api.post(
    "/v1/datasets/import",
    {
      schema: {
        tags: ["datasets"],
        summary: "Import a split from the Hugging Face Hub. Hanging up cancels it",
        body: hubImportSchema,
        response: { 201: datasetSchema },
      },
    },
    async ({ body }, reply) => {
      return reply.status(201).send(await importDataset.run(body, hangUpSignal(reply)));
    },
  );
}
