import { z } from "zod";
import type { Embeddings } from "../../../app/models/embeddings.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import { DEFAULT_EMBEDDER } from "../../../domain/models/embedding-model.ts";
import { type ApiServer, hangUpSignal, taggedRoute } from "../api.ts";

const route = taggedRoute("openai");

/** The most texts in one embeddings request, which is the same limit as OpenAI's. */
const MAX_TEXTS = 2048;

/** LangChain sends token ids by default. They are rejected because they mean nothing to another tokenizer. */
const text = z.string({ error: "expected a text. Token ids are not taken." });

const requestSchema = z.object({
  model: z.string().min(1).default(DEFAULT_EMBEDDER),
  input: z.union([z.string(), z.array(text).min(1).max(MAX_TEXTS)], {
    error: `expected a text, or a list of 1 to ${MAX_TEXTS} texts.`,
  }),
  encoding_format: z.enum(["float", "base64"]).nullish(),
  dimensions: z.int().min(1).nullish().describe("Must equal the model's number of dimensions"),
});

const responseSchema = z.object({
  object: z.literal("list"),
  model: z.string(),
  data: z.array(
    z.object({ object: z.literal("embedding"), index: z.int(), embedding: z.union([z.string(), z.array(z.number())]) }),
  ),
  usage: z.object({ prompt_tokens: z.int(), total_tokens: z.int() }).describe("0 if the provider did not say"),
});

export function embeddingRoutes(api: ApiServer, embeddings: Embeddings): void {
  api.post(
    "/v1/embeddings",
    route("Turn texts into vectors of unit length", { body: requestSchema, response: { 200: responseSchema } }),
    async ({ body: { model, input, encoding_format, dimensions } }, reply) => {
      const signal = hangUpSignal(reply);
      const { vectors, tokens } = await embeddings.embed(await embeddings.pin(model), [input].flat(), { signal });
      const width = vectors[0]?.length;
      if (dimensions && dimensions !== width) {
        const message = `${model} gives ${width} dimensions, which cannot be changed. Leave dimensions out.`;
        throw new TunesmithError("invalid_request", message, { faults: [{ where: "dimensions", message }] });
      }
      const encode = encoding_format === "base64" ? toBase64 : (vector: Float32Array) => Array.from(vector);
      return {
        object: "list" as const,
        model,
        data: vectors.map((vector, index) => ({ object: "embedding" as const, index, embedding: encode(vector) })),
        usage: { prompt_tokens: tokens ?? 0, total_tokens: tokens ?? 0 },
      };
    },
  );
}

function toBase64({ buffer, byteOffset, byteLength }: Float32Array): string {
  return Buffer.from(buffer, byteOffset, byteLength).toString("base64");
}
