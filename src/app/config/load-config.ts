import { existsSync, readFileSync } from "node:fs";
import { dirname, isAbsolute, join, resolve } from "node:path";
import { parseEnv } from "node:util";
import { parse } from "yaml";
import { isRecord } from "../../domain/collections.ts";
import { rethrowAs, TunesmithError } from "../../domain/errors.ts";
import type { EnvVars } from "../../domain/operations/access/environment.ts";
import { CONFIG_FILE } from "../../domain/operations/storage/project-layout.ts";
import { decodeText } from "../../domain/text/decode.ts";
import { didYouMean } from "../../domain/text/nearest.ts";
import { runOfModel } from "../../domain/tuning/trial.ts";
import { validate } from "../../domain/validation.ts";
import { type Config, configSchema, LOCAL_PROVIDER, onlyChats } from "./config.ts";
import { applyOverrides } from "./overrides.ts";

const BACKEND_KEYS = ["revision", "renderer", "model_path", "base_model", "ignore_adapter"] as const;

export interface ConfigSources {
  /** By default, `tunesmith.yaml` in the working folder is read if it exists. With null, no file is read. */
  readonly file?: string | null;
  readonly env: EnvVars;
  readonly overrides?: readonly string[];
}

/** The settings from all config sources, merged but not yet validated. */
interface MergedSettings {
  readonly settings: Record<string, unknown>;
  readonly env: EnvVars;
  readonly folder: string;
}

export function loadConfig(sources: ConfigSources): Config {
  return configFrom(mergeSettings(sources));
}

/**
 * Merges the file, the .env beside it, the environment and the overrides. Later sources win. If `skip` is given, an
 * unreadable source is passed to it instead of being thrown.
 */
export function mergeSettings(
  { file, env: processEnv, overrides = [] }: ConfigSources,
  skip?: (error: TunesmithError) => void,
): MergedSettings {
  const attempt = <T>(read: () => T): T | undefined => {
    try {
      return read();
    } catch (error) {
      if (!skip || !(error instanceof TunesmithError)) throw error;
      return void skip(error);
    }
  };
  const path = resolve(file ?? CONFIG_FILE);
  const folder = dirname(path);
  const env = { ...attempt(() => readDotEnv(join(folder, ".env"))), ...processEnv };
  // A key that was read from a secret file ends in a line break, which no HTTP header could carry.
  if (env.TUNESMITH_API_KEY?.trim()) env.TUNESMITH_API_KEY = env.TUNESMITH_API_KEY.trim();
  const hasNoFile = file === null || (file === undefined && !existsSync(path));
  const written = hasNoFile ? {} : (attempt(() => readSettings(path)) ?? {});
  const settings = attempt(() => applyOverrides(written, [...overridesIn(env), ...overrides])) ?? written;
  return { settings, env, folder };
}

export function configFrom({ settings, env, folder }: MergedSettings): Config {
  const config = validate(configSchema, settings, "invalid_config");

  config.providers[LOCAL_PROVIDER] ??= { type: "local" };
  for (const [name, entry] of Object.entries(config.models)) {
    if (!Object.hasOwn(config.providers, entry.provider)) {
      const advice = didYouMean(entry.provider, Object.keys(config.providers)) || " Add it under `providers`.";
      throw new TunesmithError("invalid_config", `models.${name}: there is no provider "${entry.provider}".${advice}`);
    }
    if (onlyChats(config, entry.provider)) {
      const idle = BACKEND_KEYS.find((key) => entry[key] !== undefined);
      if (!idle) continue;
      const message = `models.${name}.${idle}: the provider "${entry.provider}" only chats, and has no use for this key.`;
      throw new TunesmithError("invalid_config", message);
    }
    entry.model = folderOrName(entry.model, folder);
    if (entry.base_model) entry.base_model = folderOrName(entry.base_model, folder);
  }
  for (const command of Object.values(config.commands)) command.cwd = resolve(folder, command.cwd);
  for (const [name, each] of Object.entries(config.folders)) {
    if (typeof each === "string") config.folders[name] = resolve(folder, each);
  }
  const { artifacts, providers, vectors, trackers, calls } = config;
  for (const each of [...Object.values(providers), vectors, ...trackers, ...calls.custom_middleware]) {
    if ("module" in each && each.module !== undefined) each.module = resolve(folder, each.module);
  }
  if (artifacts.type === "folder" && artifacts.path) artifacts.path = resolve(folder, artifacts.path);
  return { ...config, env };
}

/** Returns a model's absolute path if it is a folder, and otherwise its name unchanged. */
export function folderOrName(model: string, relativeTo: string): string {
  // `tunesmith export t001-best` writes a folder of that name, which must not take the model's place.
  if (runOfModel(model)) return model;
  const path = resolve(relativeTo, model);
  return model.startsWith(".") || isAbsolute(model) || existsSync(path) ? path : model;
}

/** `TUNESMITH_SERVER__PORT=80` means `server.port=80`. */
function overridesIn(env: EnvVars): string[] {
  return Object.entries(env).flatMap(([name, value]) => {
    const key = /^TUNESMITH_(\w+__\w+)$/.exec(name)?.[1];
    return key && value ? `${key.toLowerCase().replaceAll("__", ".")}=${value}` : [];
  });
}

function readSettings(path: string): Record<string, unknown> {
  return rethrowAs("invalid_config", `Cannot read the config file ${path}`, () => {
    const settings: unknown = parse(decodeText(readFileSync(path)), { merge: true }) ?? {};
    if (!isRecord(settings)) throw new Error("it must hold keys and values.");
    // A heading with nothing under it, such as `models:`, reads as null.
    return Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== null));
  });
}

function readDotEnv(path: string): EnvVars {
  return rethrowAs("invalid_config", `Cannot read ${path}`, () =>
    existsSync(path) ? parseEnv(decodeText(readFileSync(path))) : {},
  );
}
