import { z } from "zod";
import { isRecord } from "../../../domain/collections.ts";
import { type Fault, TunesmithError } from "../../../domain/errors.ts";
import type { Config } from "../../config/config.ts";
import { type ConfigSources, configFrom, mergeSettings } from "../../config/load-config.ts";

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
