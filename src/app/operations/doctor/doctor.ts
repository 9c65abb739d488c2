import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { z } from "zod";
import { isRecord } from "../../../domain/collections.ts";
import { type Fault, messageOf, TunesmithError } from "../../../domain/errors.ts";
import { CONFIG_FILE } from "../../../domain/operations/storage/project-layout.ts";
import type { DatabaseState } from "../../../ports/database-state.ts";
import type { Config, ProviderConfig } from "../../config/config.ts";
import { type ConfigSources, configFrom, mergeSettings } from "../../config/load-config.ts";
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
  /** Loads and closes the modules that the config names, and returns their number. */
  modules(): Promise<number>;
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
  const checks: Record<string, () => DoctorFinding | DoctorFinding[] | Promise<DoctorFinding | DoctorFinding[]>> = {
    node: () => checkNode(process.versions.node, probes.requiredNode),
    config: () => checkConfig(sources, faults),
    providers: () => checkKeyVariables(config, probes.keyVariableOf),
    modules: async () => ((await probes.modules()) > 0 ? ok("modules", "Each loads, and exports what it must.") : []),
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

/** Finds every fault in a config. Also returns the config without the faulty settings, so other checks can use it. */
export function salvageConfig(sources: ConfigSources): { config: Config; faults: string[] } {
  const faults: string[] = [];
  const gathered = mergeSettings(sources, (error) => {
    // Keep only the first line, because the later ones quote the file, which may contain an API key.
    faults.push(`${error.message.split("\n")[0]?.replace(/[:.]$/, "")}. Fix that, and check again.`);
  });
  const written = structuredClone(gathered.settings);
  const dropped: string[] = [];
  for (;;) {
    try {
      return { config: configFrom(gathered), faults };
    } catch (error) {
      if (!(error instanceof TunesmithError)) throw error;
      const found = faultsOf(error);
      const places = found.map(({ where }) => pathTo(where, gathered.settings));
      for (const [i, { where, message }] of found.entries()) {
        if (!followsFrom(dropped, places[i] ?? [], written)) faults.push(`${where}: ${message}`);
      }
      for (const path of places) drop(gathered.settings, path);
      dropped.push(...places.map((path) => path.join(".")));
    }
  }
}

function faultsOf({ faults, message }: TunesmithError): readonly Fault[] {
  const [where = "", ...rest] = message.split(": ");
  return faults.length > 0 ? faults : [{ where, message: rest.join(": ") }];
}

/** Whether a fault was only caused by dropping an earlier setting, such as its child key or a model's provider. */
function followsFrom(dropped: readonly string[], path: readonly string[], written: Record<string, unknown>): boolean {
  const model = path[0] === "models" && isRecord(written.models) ? written.models[path[1] ?? ""] : undefined;
  if (isRecord(model) && dropped.includes(`providers.${model.provider}`)) return true;
  return dropped.some((each) => each.startsWith(`${path.join(".")}.`));
}

/** The path of existing keys that leads to a fault. The path stops at a list, which is treated as one value. */
function pathTo(where: string, settings: unknown, path: readonly string[] = []): readonly string[] {
  for (const [key, value] of isRecord(settings) ? Object.entries(settings) : []) {
    const longer = [...path, key];
    const leads = (prefix: string): boolean => where.startsWith(prefix) && /^($|[.[])/.test(where.slice(prefix.length));
    if (leads(z.core.toDotPath(longer)) || leads(longer.join("."))) return pathTo(where, value, longer);
  }
  return path;
}

/** Deletes the setting at a path. An empty path deletes all settings, which guarantees that salvaging ends. */
function drop(settings: unknown, [key, ...rest]: readonly string[]): void {
  if (!isRecord(settings)) return;
  if (key !== undefined && rest.length > 0) drop(settings[key], rest);
  else for (const each of key === undefined ? Object.keys(settings) : [key]) Reflect.deleteProperty(settings, each);
}
