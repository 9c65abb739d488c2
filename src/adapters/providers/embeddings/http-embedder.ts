import { unitVector } from "../../../domain/models/embeddings/unit-vector.ts";
import { ProviderError } from "../../../domain/models/provider-error.ts";
import type { Embedded, Embedder } from "../../../ports/embedder.ts";
import type { Fetching } from "../../../ports/model-hub.ts";
import type { ProviderConnection } from "../http/connection.ts";

interface Answer {
  readonly vectors: readonly number[][];
  readonly tokens: number | null;
}

/** All that differs between embedding APIs. It does no I/O. */
export interface EmbeddingProtocol {
  readonly batchSize: number;
  url(baseUrl: string, model: string): string;
  body(texts: readonly string[], model: string): object;
  read(body: unknown): Answer;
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

  embed(texts: readonly string[], { signal }: Fetching = {}): Promise<Embedded> {
    const { protocol, connection, model } = this;
    // Providers refuse a whole batch for one empty text.
    const sent = texts.map((text) => text || " ");
    let answer: unknown;
    return connection.exchange(
      {
        url: protocol.url(connection.baseUrl, model),
        body: protocol.body(sent, model),
        read: (event) => {
          answer = event;
        },
        result: () => checked(protocol.read(answer), texts.length),
      },
      signal,
    );
  }

  close(): Promise<void> {
    return this.connection.close();
  }
}

/** Not every provider normalises, and a vector too few would pair the rest with the wrong texts. */
function checked({ vectors, tokens }: Answer, count: number): Embedded {
  if (vectors.length !== count) {
    throw new ProviderError(`sent ${vectors.length} vectors for ${count} texts.`, { retryable: false });
  }
  if (vectors.some(({ length }) => length === 0 || length !== vectors[0]?.length)) {
    throw new ProviderError("sent vectors that are empty, or differ in length.", { retryable: false });
  }
  return { vectors: vectors.map(unitVector), tokens };
}
