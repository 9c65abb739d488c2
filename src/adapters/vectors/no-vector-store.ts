import { TunesmithError } from "../../domain/errors.ts";
import type { VectorStore } from "../../ports/vector-store.ts";

async function refuse(): Promise<never> {
  throw new TunesmithError(
    "invalid_config",
    "With PostgreSQL, collections need a store that all nodes share. " +
      "Add `vectors: { type: chroma, base_url: ... }` to the config.",
  );
}

/** Replaces the embedded vector store in a cluster, where a local file would give each node different collections. */
export const noVectorStore: VectorStore = {
  names: async () => [],
  close: async () => {},
  save: refuse,
  find: refuse,
  drop: refuse,
  upsert: refuse,
  get: refuse,
  list: refuse,
  query: refuse,
  delete: refuse,
};
