import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import type { Container } from "inversify";
import { type Pack, pack } from "tar-stream";
import { z } from "zod";
import { CallPipeline } from "../../../app/models/calls/call-pipeline.ts";
import { Models } from "../../../app/models/models.ts";
import { DeletionService } from "../../../app/operations/deletions.ts";
import { LineageService } from "../../../app/operations/lineages.ts";
import { ExportModel } from "../../../app/serving/export-model.ts";
import { ExportVerification } from "../../../app/serving/export-verification.ts";
import { usageSchema } from "../../../domain/models/calls/usage.ts";
import { type ModelFile, modelExportSchema } from "../../../domain/models/export.ts";
import { renderChat, renderingSchema, renderRequestSchema } from "../../../domain/models/renderers/preview.ts";
import { lineageNodeSchema, lineageRequestSchema } from "../../../domain/operations/lineage.ts";
import { verificationRequestSchema, verificationSchema } from "../../../domain/serving/export/verification.ts";
import { type ApiServer, hangUpSignal, listOf, sendDownload, taggedRoute } from "../api.ts";
import { requireFull } from "../guards/keys.ts";
import { problemSchema } from "../problems.ts";

const route = taggedRoute("models");
const runRoute = taggedRoute("runs");
const usageFilterShape = { run_id: z.string().min(1).optional(), model: z.string().min(1).optional() };

export function modelRoutes(api: ApiServer, container: Container): void {
  const models = container.get(Models);
  const exportModel = container.get(ExportModel);
  const verification = container.get(ExportVerification);
  const calls = container.get(CallPipeline);
  const deletions = container.get(DeletionService);
  const lineages = container.get(LineageService);

  api.post(
    "/v1/render",
    route("Turn a chat into a model's tokens", { body: renderRequestSchema, response: { 200: renderingSchema } }),
    async ({ body }) => (await models.format(body.model, { renderer: body.renderer })).run(renderChat, body),
  );

  api.get(
    "/v1/export",
    route("Download a checkpoint as a tar of a PEFT adapter, a merged model or a GGUF file. Hanging up cancels it", {
      querystring: modelExportSchema,
    }),
    async ({ query }, reply) => {
      const files = await exportModel.run(query, hangUpSignal(reply));
      const filename = `${query.model.replace(/[^\w.-]+/g, "-")}.tar`;
      return sendDownload(reply, { filename, contentType: "application/x-tar" }, tarOf(files));
    },
  );

  api.post(
    "/v1/export/verification",
    route("Plan two evals on a checkpoint's held-out rows, whose comparison shows what an export changes", {
      body: verificationRequestSchema,
      response: { 200: verificationSchema },
    }),
    ({ body }, reply) => verification.plan(body, hangUpSignal(reply)),
  );

  api.get(
    "/v1/usage",
    route("List calls, tokens and cost by run and model, newest first", listOf(usageSchema, usageFilterShape)),
    ({ query: { run_id, model, ...page } }) => calls.usage({ run_id, model }, page),
  );

  api.post(
    "/v1/cache/clear",
    route("Forget every cached reply, so that evals and pipelines ask their models again", {
      response: { 200: z.object({ deleted: z.int() }), 409: problemSchema },
    }),
    async () => ({ deleted: await deletions.replyCache() }),
  );

  api.get(
    "/v1/lineage",
    runRoute("Trace a model or a dataset back through its runs, data, prompts and documents", {
      querystring: lineageRequestSchema,
      response: { 200: lineageNodeSchema },
    }),
    ({ query, caller }) => {
      // Tracing a model resolves its name, which may download its tokenizer.
      if (query.type !== "dataset") requireFull(caller, "any lineage but that of type=dataset");
      return lineages.trace(query);
    },
  );
}

async function* tarOf(files: readonly ModelFile[]): AsyncGenerator<unknown> {
  const archive = pack();
  addFiles(archive, files).catch((error: Error) => archive.destroy(error));
  yield* archive;
}

async function addFiles(archive: Pack, files: readonly ModelFile[]): Promise<void> {
  for (const { name, size, bytes } of files) await pipeline(Readable.from(bytes), archive.entry({ name, size }));
  archive.finalize();
}
