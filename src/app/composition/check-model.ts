import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { hasCode } from "../../domain/errors.ts";
import type { ModelDetails } from "../../domain/models/model-info.ts";
import { type Config, configSchema, LOCAL_PROVIDER, type ModelEntry } from "../config/config.ts";
import { ModelCatalogue } from "../models/catalogue.ts";
import { Embeddings } from "../models/embeddings.ts";
import { createContainer } from "./container.ts";
import { openCustomAdapters } from "./custom-adapters.ts";

/**
 * Loads the description of a folder or a Hub model that is not in the config's file yet, as the service would. It uses
 * an empty data folder, because a server may hold the project's. Resolves to undefined for an embedding model.
 */
export async function checkLocalModel(
  entry: ModelEntry,
  { engine, env }: Config,
  projectDir: string,
): Promise<ModelDetails | undefined> {
  const config: Config = {
    ...configSchema.parse({ log: { level: "silent" }, providers: { [LOCAL_PROVIDER]: { type: "local" } } }),
    // A steering vector is an analysis's output, which is in the project's data folder.
    models: { [entry.model]: { ...entry, provider: LOCAL_PROVIDER, steering: undefined } },
    engine,
    env,
  };
  const dataDir = await mkdtemp(join(tmpdir(), "tunesmith-"));
  try {
    const container = await createContainer(await openCustomAdapters(config, []), dataDir, projectDir);
    try {
      return await container.get(ModelCatalogue).describe(entry.model);
    } catch (error) {
      if (!hasCode(error, "unsupported_model")) throw error;
      await container
        .get(Embeddings)
        .pin(entry.model)
        .catch(() => Promise.reject(error));
      return undefined;
    } finally {
      await container.unbindAllAsync();
    }
  } finally {
    await rm(dataDir, { recursive: true, force: true });
  }
}
