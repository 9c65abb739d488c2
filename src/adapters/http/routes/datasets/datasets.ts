import type { Readable } from "node:stream";
import multipart from "@fastify/multipart";
import type { FastifyRequest } from "fastify";
import { z } from "zod";
import type { Datasets } from "../../../../app/data/datasets/datasets.ts";
import { datasetNameSchema, datasetRowSchema, datasetSchema } from "../../../../domain/data/datasets/dataset.ts";
import { messageOf, TunesmithError } from "../../../../domain/errors.ts";
import { MAX_PAGE_SIZE } from "../../../../domain/page.ts";
import { selectRows } from "../../../../domain/runs/spec.ts";
import { type Api, pageQuerySchema, pageSchema } from "../../api.ts";

const tags = ["datasets"];
const params = z.object({ ref: z.string().describe("`name` for the newest version, or `name@version`") });

export async function datasetRoutes(api: Api, datasets: Datasets, maxUploadBytes: number): Promise<void> {
  // An upload is a stream of any content type, so no parser may read it first.
  api.removeAllContentTypeParsers();
  api.addContentTypeParser("*", async () => undefined);
  api.addHook("onRequest", async ({ headers }) => {
    // Only a form's label matters, and Fastify would refuse a malformed one such as `csv`.
    if (!/^multipart\/.*boundary=/i.test(headers["content-type"] ?? "")) delete headers["content-type"];
  });
  await api.register(multipart, { limits: { fileSize: Number.POSITIVE_INFINITY } });

  api.post(
    "/v1/datasets",
    {
      schema: {
        tags,
        summary: "Upload a file, as the raw body or as multipart",
        querystring: z.strictObject({
          name: datasetNameSchema,
          format: z.string().optional().describe("Detected from the content by default"),
          encoding: z
            .string()
            .optional()
            .describe("Of text without a byte-order mark, such as windows-1252. UTF-8 by default"),
          header: z
            .stringbool()
            .optional()
            .describe("Whether a table's first row names its columns. By default, one that looks like data is refused"),
          sheet: z.string().optional().describe("Of an .xlsx file: a name, or a position from 1. The first by default"),
        }),
        response: { 201: datasetSchema },
      },
    },
    async (request, reply) => {
      try {
        return reply.status(201).send(await datasets.add({ ...request.query, bytes: upload(request, maxUploadBytes) }));
      } finally {
        // A refusal can come in mid-upload, and many clients read no answer until they have sent everything.
        request.raw.unpipe().resume();
      }
    },
  );

  api.get(
    "/v1/datasets",
    {
      schema: {
        tags,
        summary: "List every version, newest first",
        querystring: pageQuerySchema,
        response: { 200: pageSchema(datasetSchema) },
      },
    },
    ({ query }) => datasets.list(query),
  );

  api.get(
    "/v1/datasets/:ref",
    { schema: { tags, summary: "Describe a dataset", params, response: { 200: datasetSchema } } },
    ({ params }) => datasets.get(params.ref),
  );

  api.get(
    "/v1/datasets/:ref/rows",
    {
      schema: {
        tags,
        summary: "List a dataset's rows",
        params,
        querystring: pageQuerySchema,
        response: { 200: pageSchema(datasetRowSchema) },
      },
    },
    async ({ params, query }) => {
      const page = await datasets.rows(await datasets.get(params.ref), query);
      return { ...page, data: page.data.map(({ id, values }) => ({ id, values })) };
    },
  );

  api.get(
    "/v1/datasets/:ref/sample",
    {
      schema: {
        tags,
        summary: "Draw rows at random: those that a run with this `limit` and `seed` would use",
        params,
        querystring: z.strictObject({
          count: z.coerce.number().int().min(1).max(MAX_PAGE_SIZE).default(10),
          seed: z.coerce.number().int().min(0).default(0),
        }),
        response: { 200: pageSchema(datasetRowSchema) },
      },
    },
    async ({ params, query: { count, seed } }) => {
      const dataset = await datasets.get(params.ref);
      const rows = await datasets.rowsById(dataset, selectRows(dataset.rows, { limit: count, seed }));
      return { data: rows.map(({ id, values }) => ({ id, values })), next_cursor: null };
    },
  );
}

async function* upload(request: FastifyRequest, maxBytes: number): AsyncGenerator<Uint8Array> {
  const check = (bytes: number): void => {
    if (bytes <= maxBytes) return;
    throw new TunesmithError(
      "too_large",
      `The upload is over limits.upload_bytes (${maxBytes}). Split it, or raise that.`,
    );
  };
  check(Number(request.headers["content-length"] ?? 0));
  try {
    let bytes = 0;
    for await (const chunk of request.isMultipart() ? onlyFile(request) : chunksOf(request.raw)) {
      bytes += chunk.length;
      check(bytes);
      yield chunk;
    }
  } catch (cause) {
    if (cause instanceof TunesmithError) throw cause;
    throw new TunesmithError("invalid_request", `The upload broke off (${messageOf(cause)}). Send it again.`, {
      cause,
    });
  }
}

/** Reads the form to its end, so that a second file is refused rather than lost. */
async function* onlyFile(request: FastifyRequest): AsyncGenerator<Uint8Array> {
  let files = 0;
  for await (const { file } of request.files()) {
    if (++files > 1) throw new TunesmithError("invalid_request", "The form has several files. Upload one at a time.");
    yield* chunksOf(file);
  }
  if (files === 0) throw new TunesmithError("invalid_request", "The form has no file. With curl, use -F file=@PATH.");
}

/** Stopping early leaves the connection open for the answer. */
function chunksOf(stream: Readable): AsyncIterable<Uint8Array> {
  return stream.iterator({ destroyOnReturn: false });
}
