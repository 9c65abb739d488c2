import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { messageOf, TunesmithError } from "../../../domain/errors.ts";
import { CONFIG_FILE } from "../../../domain/operations/storage/project-layout.ts";
import type { DatabaseState } from "../../../ports/database-state.ts";
import type { Config, ProviderConfig } from "../../config/config.ts";
import type { ConfigSources } from "../../config/load-config.ts";
import {
  checkAccess,
  checkFolder,
  checkKeyVariables,
  checkMemory,
  checkNode,
  type DoctorFinding,
  failed,
  type MemoryInfo,
  ok,
} from "./checks.ts";
import { salvageConfig } from "./salvage-config.ts";

/** The measurements that the doctor needs from adapters. None of them writes anything. */
export interface DoctorProbes {
  readonly requiredNode: string;
  /** Returns undefined if the embedded database has not been created yet. */
  database(): Promise<DatabaseState | undefined>;
  /** Rejects unless the artifact store opens. */
  artifacts(): Promise<unknown>;
  readonly artifactFolder: string;
  readonly hubCache: string;
  memory(): MemoryInfo;
  /** Rejects unless the engine's process starts and computes. */
  engine(): Promise<void>;
  keyVariableOf(provider: ProviderConfig): string | undefined;
}

/** Runs all of the doctor's checks. One that fails does not stop the others. */
export async function diagnose(
  sources: ConfigSources,
  dataDir: string,
  probesFor: (config: Config) => DoctorProbes,
): Promise<DoctorFinding[]> {
  const { config, faults } = salvageConfig(sources);
  const probes = probesFor(config);
  const database = probes.database();
  const storedKeys = database.then(
    (state) => state?.liveKeys ?? 0,
    () => undefined,
  );
  const checks: Record<string, () => DoctorFinding | DoctorFinding[] | Promise<DoctorFinding>> = {
    node: () => checkNode(process.versions.node, probes.requiredNode),
    config: () => checkConfig(sources, faults),
    providers: () => checkKeyVariables(config, probes.keyVariableOf),
    keys: async () => checkAccess(config, await storedKeys),
    database: async () => describeDatabase(await database),
    artifacts: () => checkArtifacts(config, probes),
    disk: () => checkFolder("disk", dataDir, "pass another --data-dir"),
    model_cache: () => checkFolder("model_cache", probes.hubCache, "point HF_HOME elsewhere"),
    memory: () => checkMemory(probes.memory()),
    engine: () => probes.engine().then(() => ok("engine", `It loads, and computes on the ${config.engine.device}.`)),
  };
  const findings = Object.entries(checks).map(async ([check, make]) => {
    try {
      return await make();
    } catch (error) {
      if (error instanceof TunesmithError) return failed(check, error.message);
      const advice = `Fix that${check === "database" ? ", or restore a backup" : ""}, and check again.`;
      return failed(check, `It cannot be used (${messageOf(error)}). ${advice}`);
    }
  });
  return (await Promise.all(findings)).flat();
}

function checkConfig({ file }: ConfigSources, faults: readonly string[]): DoctorFinding[] {
  if (faults.length > 0) return faults.map((fault) => failed("config", fault));
  const path = resolve(file ?? CONFIG_FILE);
  return [ok("config", existsSync(path) ? `${path} is valid.` : `There is no ${path}, so the defaults hold.`)];
}

function describeDatabase(state: DatabaseState | undefined): DoctorFinding {
  if (!state) return ok("database", "There is none yet. The first command that needs one makes it.");
  const { server, schema, pending } = state;
  if (schema === undefined) return ok("database", `${server}, empty. The first start makes the tables.`);
  const next = pending === 0 ? "which is current" : "which the next start upgrades. Make a backup before it";
  return ok("database", `${server}, at schema ${schema}, ${next}.`);
}

async function checkArtifacts({ artifacts }: Config, probes: DoctorProbes): Promise<DoctorFinding> {
  await probes.artifacts();
  if (artifacts.type === "folder") return checkFolder("artifacts", probes.artifactFolder, "set artifacts.path");
  return ok("artifacts", `The bucket ${artifacts.bucket} takes the keys, and can be listed. Writing was not tried.`);
}
