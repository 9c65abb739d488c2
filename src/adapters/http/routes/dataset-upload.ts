import type { Readable } from "node:stream";
import multipart from "@fastify/multipart";
import type { FastifyRequest } from "fastify";
import type { Container } from "inversify";
import { z } from "zod";
import { Datasets } from "../../../app/data/datasets/datasets.ts";
import { TOKENS } from "../../../app/tokens.ts";
import { datasetNameSchema, datasetSchema } from "../../../domain/data/datasets/dataset.ts";
import { messageOf, TunesmithError } from "../../../domain/errors.ts";
import { type ApiServer, taggedRoute } from "../api.ts";

const route = taggedRoute("datasets");

/** Needs a Fastify scope of its own, because it replaces the body parsers. */
export async function datasetUploadRoute(api: ApiServer, container: Container): Promise<void> {
  const datasets = container.get(Datasets);
  const maxBytes = container.get(TOKENS.config).limits.upload_bytes;

  // An upload is streamed and can have any content type, so no body parser may consume it.
  api.removeAllContentTypeParsers();
  api.addContentTypeParser("*", async () => undefined);
  api.addHook("onRequest", async ({ headers }) => {
    // The content type matters only for multipart forms, and Fastify would reject a malformed one such as `csv`.
    if (!/^multipart\/.*boundary=/i.test(headers["content-type"] ?? "")) delete headers["content-type"];
  });
  await api.register(multipart, { limits: { fileSize: Number.POSITIVE_INFINITY } });

  api.post(
    "/v1/datasets",
    route("Upload a file, as the raw body or as multipart", {
      querystring: z.strictObject({
        name: datasetNameSchema,
        format: z.string().optional().describe("Detected from the content by default"),
        encoding: z
          .string()
          .optional()
          .describe("The encoding of text that has no byte-order mark, such as windows-1252. UTF-8 by default"),
        header: z
          .stringbool()
          .optional()
          .describe("Whether a table's first row names its columns. By default, one that looks like data is refused"),
        sheet: z
          .string()
          .optional()
          .describe("The sheet of an .xlsx file, by name or by position from 1. The first by default"),
      }),
      response: { 201: datasetSchema },
    }),
    async (request, reply) => {
      try {
        return reply
          .status(201)
          .send(await datasets.add({ ...request.query, bytes: uploadedBytes(request, maxBytes) }));
      } finally {
        // Drains the rest of a rejected upload, because many clients read no response until they have sent everything.
        request.raw.unpipe().resume();
      }
    },
  );
}

async function* uploadedBytes(request: FastifyRequest, maxBytes: number): AsyncGenerator<Uint8Array> {
  const check = (bytes: number): void => {
    if (bytes <= maxBytes) return;
    throw new TunesmithError(
      "too_large",
      `The upload is over limits.upload_bytes (${maxBytes}). Split it, or raise that limit.`,
    );
  };
  check(Number(request.headers["content-length"] ?? 0));
  try {
    let bytes = 0;
    for await (const chunk of request.isMultipart() ? formFileBytes(request) : chunksOf(request.raw)) {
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
async function* formFileBytes(request: FastifyRequest): AsyncGenerator<Uint8Array> {
  let files = 0;
  for await (const { file } of request.files()) {
    if (++files > 1) throw new TunesmithError("invalid_request", "The form has several files. Upload one at a time.");
    yield* chunksOf(file);
  }
  if (files === 0) throw new TunesmithError("invalid_request", "The form has no file. With curl, use -F file=@PATH.");
}

/** Iterates without destroying the stream on an early exit, so that the response can still be sent. */
function chunksOf(stream: Readable): AsyncIterable<Uint8Array> {
  return stream.iterator({ destroyOnReturn: false });
}
