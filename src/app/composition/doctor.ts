import { createRequire } from "node:module";
import { totalmem } from "node:os";
import { machineMemory, memoryLimit, parametersThatFit } from "../../adapters/engine/memory.ts";
import { EngineProcess } from "../../adapters/engine/process/engine-process.ts";
import { hubSettings } from "../../adapters/hub/hub-settings.ts";
import { keyVariableOfProvider } from "../../adapters/providers/providers.ts";
import { databaseState } from "../../adapters/sql/database-state.ts";
import { connectAlone } from "../../adapters/sql/open-database.ts";
import { type Config, isBuiltInBackend } from "../config/config.ts";
import type { DoctorProbes } from "../operations/doctor/doctor.ts";
import { openCustomAdapters } from "./custom-adapters.ts";
import { artifactFolder, openArtifacts } from "./file-stores.ts";

const { engines } = createRequire(import.meta.url)("../../../package.json");

export function probesFor(config: Config, dataDir: string): DoctorProbes {
  const { artifacts, engine: settings, env } = config;
  return {
    requiredNode: engines.node,
    artifactFolder: artifactFolder(config, dataDir),
    hubCache: hubSettings(env).cacheFolder,
    async database() {
      const db = await connectAlone(config, dataDir, "glance");
      return db && databaseState(db).finally(() => db.destroy());
    },
    // The doctor must report an unavailable bucket at once, whereas a service would wait for it.
    artifacts: () =>
      openArtifacts(
        artifacts.type === "s3" ? { ...config, artifacts: { ...artifacts, wait_seconds: 0 } } : config,
        dataDir,
      ),
    memory: () => ({
      total: machineMemory(),
      inContainer: machineMemory() < totalmem(),
      available: process.availableMemory(),
      planned: memoryLimit(settings),
      parameters: parametersThatFit(settings),
    }),
    async engine() {
      const engine = new EngineProcess(settings);
      await engine.call("selfTest", undefined).finally(() => engine.stop());
    },
    async modules() {
      const cleanups: (() => unknown)[] = [];
      await openCustomAdapters(config, cleanups).finally(() => Promise.all(cleanups.map((close) => close())));
      return cleanups.length;
    },
    keyVariableOf(provider) {
      if (provider.type === "custom") return provider.api_key_env;
      if (!isBuiltInBackend(provider)) return keyVariableOfProvider(provider);
      return provider.type === "tinker" ? provider.api_key_env : undefined;
    },
  };
}
