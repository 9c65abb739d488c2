import { TunesmithError } from "../../domain/errors.ts";
import type { VectorStore } from "../../ports/vector-store.ts";

async function refuse(): Promise<never> {
  throw new TunesmithError(
    "invalid_config",
    "With PostgreSQL, collections need a store that all nodes share. " +
      "Add `vectors: { type: chroma, base_url: ... }` to the config.",
  );
}

/** Stands in for the embedded store among several nodes, where a file would give each node collections of its own. */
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
