import { join } from "node:path";
import { ChromaVectorStore } from "../../adapters/vectors/chroma-vector-store.ts";
import { LibsqlVectorStore } from "../../adapters/vectors/libsql-vector-store.ts";
import { noVectorStore } from "../../adapters/vectors/no-vector-store.ts";
import type { VectorStore } from "../../ports/vector-store.ts";
import type { Config } from "../config/config.ts";

export function openVectors({ vectors, database, env }: Config, dataDir: string): VectorStore {
  if (vectors.type === "chroma") return new ChromaVectorStore(vectors, env);
  return database.type === "postgres" ? noVectorStore : new LibsqlVectorStore(vectorFile(dataDir));
}

export function vectorFile(dataDir: string): string {
  return join(dataDir, "vectors.db");
}
