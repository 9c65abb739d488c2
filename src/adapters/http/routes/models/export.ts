import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { type Pack, pack } from "tar-stream";
import type { ExportModel } from "../../../../app/serving/export-model.ts";
import { type ModelFile, modelExportSchema } from "../../../../domain/models/export.ts";
import type { Api } from "../../api.ts";
import { hangUpSignal } from "../../hang-up.ts";

export function modelExportRoutes(api: Api, exportModel: ExportModel): void {
  api.get(
    "/v1/export",
    {
      schema: {
        tags: ["models"],
        summary: "Download a checkpoint as a tar of a PEFT adapter or of a merged model. Hanging up cancels it",
        querystring: modelExportSchema,
      },
    },
    async ({ query }, reply) => {
      const files = await exportModel.run(query, hangUpSignal(reply));
      return reply
        .type("application/x-tar")
        .header("content-disposition", `attachment; filename="${query.model.replace(/[^\w.-]+/g, "-")}.tar"`)
        .send(Readable.from(tarOf(files), { objectMode: false }));
    },
  );
}

async function* tarOf(files: readonly ModelFile[]): AsyncGenerator<unknown> {
  const archive = pack();
  fill(archive, files).catch((error: Error) => archive.destroy(error));
  yield* archive;
}

async function fill(archive: Pack, files: readonly ModelFile[]): Promise<void> {
  for (const { name, size, bytes } of files) await pipeline(Readable.from(bytes), archive.entry({ name, size }));
  archive.finalize();
}
