import { z } from "zod";
import { unitVector } from "../../../domain/models/embedding-model.ts";
import { ProviderError } from "../../../domain/models/provider-error.ts";
import type { Embedder, EmbeddingResult } from "../../../ports/embedder.ts";
import type { DownloadOptions } from "../../../ports/model-hub.ts";
import { parseWire } from "../failures.ts";
import type { ProviderConnection } from "./connection.ts";
import { withVersion } from "./connection.ts";

interface RawEmbeddings {
  readonly vectors: readonly number[][];
  readonly tokens: number | null;
}

/** Everything that differs between the embedding APIs of providers. A protocol does no I/O. */
export interface EmbeddingProtocol {
  readonly batchSize: number;
  url(baseUrl: string, model: string): string;
  body(texts: readonly string[], model: string): object;
  read(body: unknown): RawEmbeddings;
}

export class HttpEmbedder implements Embedder {
  readonly batchSize: number;

  constructor(
    private readonly protocol: EmbeddingProtocol,
    private readonly connection: ProviderConnection,
    private readonly model: string,
  ) {
    this.batchSize = protocol.batchSize;
  }

  embed(texts: readonly string[], { signal }: DownloadOptions = {}): Promise<EmbeddingResult> {
    const { protocol, connection, model } = this;
    // An empty text is sent as a space, because providers refuse a whole batch that has an empty text.
    const sent = texts.map((text) => text || " ");
    let answer: unknown;
    return connection.exchange(
      {
        url: protocol.url(connection.baseUrl, model),
        body: protocol.body(sent, model),
        read: (event) => {
          answer = event;
        },
        result: () => validateAndNormalize(protocol.read(answer), texts.length),
      },
      signal,
    );
  }

  close(): Promise<void> {
    return this.connection.close();
  }
}

/** Not every provider normalises its vectors, and a missing vector would pair the rest with the wrong texts. */
function validateAndNormalize({ vectors, tokens }: RawEmbeddings, count: number): EmbeddingResult {
  if (vectors.length !== count) {
    throw new ProviderError(`sent ${vectors.length} vectors for ${count} texts.`, { retryable: false });
  }
  if (vectors.some(({ length }) => length === 0 || length !== vectors[0]?.length)) {
    throw new ProviderError("sent vectors that are empty, or differ in length.", { retryable: false });
  }
  return { vectors: vectors.map(unitVector), tokens };
}

const openAiSchema = z.object({
  data: z.array(z.object({ index: z.int().default(0), embedding: z.array(z.number()) })),
  usage: z.object({ prompt_tokens: z.int().nullish(), total_tokens: z.int().nullish() }).nullish(),
});

export const openAiEmbeddings: EmbeddingProtocol = {
  // 32 texts of the maximum 8,192 tokens stay under OpenAI's limit of 300,000 tokens for a request.
  batchSize: 32,
  url: (baseUrl) => `${baseUrl}/embeddings`,
  body: (input, model) => ({ model, input }),
  read(body) {
    const { data, usage } = parseWire(openAiSchema, body);
    return {
      vectors: data.sort((a, b) => a.index - b.index).map(({ embedding }) => embedding),
      tokens: usage?.prompt_tokens ?? usage?.total_tokens ?? null,
    };
  },
};

const geminiSchema = z.object({
  embeddings: z.array(z.object({ values: z.array(z.number()) })),
  usageMetadata: z.object({ promptTokenCount: z.int().optional() }).optional(),
});

const idOf = (model: string): string => model.replace(/^models\//, "");

export const geminiEmbeddings: EmbeddingProtocol = {
  batchSize: 100,
  url: (baseUrl, model) =>
    `${withVersion(baseUrl, "v1beta")}/models/${encodeURIComponent(idOf(model))}:batchEmbedContents`,
  body: (texts, model) => ({
    requests: texts.map((text) => ({ model: `models/${idOf(model)}`, content: { parts: [{ text }] } })),
  }),
  read(body) {
    const { embeddings, usageMetadata } = parseWire(geminiSchema, body);
    return { vectors: embeddings.map(({ values }) => values), tokens: usageMetadata?.promptTokenCount ?? null };
  },
};
