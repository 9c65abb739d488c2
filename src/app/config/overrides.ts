import { parse } from "yaml";
import { definedEntries, isRecord } from "../../domain/collections.ts";
import { TunesmithError } from "../../domain/errors.ts";

type RawSettings = Record<string, unknown>;

/** Applies `key.subkey=value` overrides in order, to a copy. A value is parsed as YAML, or else kept as text. */
export function applyOverrides(settings: RawSettings, overrides: readonly string[]): RawSettings {
  return overrides.reduce((current, override) => {
    const [, key, value = ""] = /^([^=.]+(?:\.[^=.]+){0,63})=(.*)$/s.exec(override) ?? [];
    if (key === undefined) {
      throw new TunesmithError("invalid_config", `"${override}" is not an override. Write key.subkey=value.`);
    }
    return withValue(current, key.split("."), readValue(value));
  }, settings);
}

/** Merges `changes` into a copy of the settings. An object with a `type` replaces the one that was there. */
export function mergeInto(settings: unknown, changes: RawSettings): RawSettings {
  const kept = isRecord(settings) && !("type" in changes) ? settings : {};
  const changed = definedEntries(changes).map(([key, value]) => [
    key,
    isRecord(value) ? mergeInto(kept[key], value) : value,
  ]);
  return { ...kept, ...Object.fromEntries(changed) };
}

function withValue(parent: unknown, [key = "", ...rest]: readonly string[], value: unknown): RawSettings {
  const settings = isRecord(parent) ? parent : {};
  return { ...settings, [key]: rest.length === 0 ? value : withValue(settings[key], rest, value) };
}

function readValue(text: string): unknown {
  try {
    const value: unknown = parse(text, { logLevel: "error", prettyErrors: false });
    // This throws if a YAML alias has made the value circular.
    JSON.stringify(value);
    return value;
  } catch {
    return text;
  }
}
