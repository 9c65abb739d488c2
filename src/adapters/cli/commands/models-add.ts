import { existsSync } from "node:fs";
import { chmod, mkdir, readFile, realpath, rename, rm, stat, writeFile } from "node:fs/promises";
import { dirname, isAbsolute, relative, resolve, sep } from "node:path";
import { folderOwner } from "../../../app/composition/data-folder.ts";
import {
  type ConfigAddition,
  checkModelName,
  refuseSecrets,
  secretError,
  withAdditions,
} from "../../../app/config/add-model.ts";
import { type Config, LOCAL_PROVIDER, type ModelEntry } from "../../../app/config/config.ts";
import { configFrom, folderOrName, mergeSettings } from "../../../app/config/load-config.ts";
import { applyOverrides } from "../../../app/config/overrides.ts";
import { isRecord } from "../../../domain/collections.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import type { ModelDetails } from "../../../domain/models/model-info.ts";
import { CONFIG_FILE } from "../../../domain/operations/storage/project-layout.ts";
import { decodeText } from "../../../domain/text/decode.ts";
import { runOfModel } from "../../../domain/tuning/trial.ts";
import { unlessAborted } from "../../../domain/unless-aborted.ts";
import type { CliContext } from "../context.ts";
import { asWriteError } from "../local-files.ts";

export interface AddModelRequest {
  readonly name: string;
  readonly model: string;
  /** Further keys of the entry, as `key=value`. */
  readonly settings: readonly string[];
  readonly provider?: string;
  readonly baseModel?: string;
  readonly type?: string;
  readonly baseUrl?: string;
  readonly apiKeyEnv?: string;
  readonly force?: boolean;
  readonly check: boolean;
}

/** Providers that can be added by name alone, as their address and their key's variable are known. */
const VENDORS = ["openai", "anthropic", "gemini"];

export async function addModel(request: AddModelRequest, context: CliContext): Promise<void> {
  const { dataDir, config: file = CONFIG_FILE } = context.localOptions;
  const { name } = request;
  const [path, folder] = [resolve(file), dirname(resolve(file))];
  const original = existsSync(path) ? await readFile(path).catch(() => undefined) : undefined;
  const sources = mergeSettings({ file: path, env: context.terminal.env }, (error) => {
    if (existsSync(path)) throw error;
  });
  refuseSecrets(Object.values(request).flat().map(String), sources.env);
  checkModelName(name);

  const sectionOf = (key: string): Record<string, unknown> =>
    isRecord(sources.settings[key]) ? sources.settings[key] : {};
  const additions = additionsFor(request, Object.keys(sectionOf("providers")), folder);
  const settings = { ...sources.settings };
  for (const { section, name, value } of additions) {
    if (Object.hasOwn(sectionOf(section), name) && !(request.force && section === "models")) {
      const advice = section === "models" ? "Pass --force to replace it" : "Leave out its settings to use it";
      throw new TunesmithError(
        "conflict",
        `${file} already has ${section}.${name}. ${advice}, or choose another name.`,
      );
    }
    settings[section] = { ...sectionOf(section), [name]: value };
  }
  const config = configFrom({ ...sources, settings });
  const text = withAdditions(original ? decodeText(original) : "", additions);
  const entry = config.models[name] as ModelEntry;
  const isLocal = config.providers[entry.provider]?.type === "local";
  const details = request.check && isLocal ? await check(entry, config, context) : undefined;
  await replaceFile(path, original, original?.includes("\r\n") ? text.replaceAll("\n", "\r\n") : text);

  const server = folderOwner(dataDir);
  const variable = request.apiKeyEnv;
  const lines = [
    original ? `Added ${name} to ${file}.` : `Created ${file} with ${name}.`,
    details?.checkpoint && `It is an adapter of ${details.source}, with the renderer ${details.renderer}.`,
    variable && !config.env[variable] && `Put ${variable}=YOUR_KEY in ${resolve(folder, ".env")}.`,
    server && `The server at ${server} read the config when it started. Restart it to use ${name}.`,
    `Try it with: ${context.terminal.command} models test ${name}`,
  ];
  const written = Object.fromEntries(additions.map(({ section, name, value }) => [section, { [name]: value }]));
  context.output.result({ file: path, ...written, restart: server ?? null }, lines.filter(Boolean).join("\n"));
}

function additionsFor(request: AddModelRequest, providers: readonly string[], folder: string): ConfigAddition[] {
  const { name, baseModel, baseUrl: base_url, apiKeyEnv: api_key_env } = request;
  if (api_key_env !== undefined && !/^[A-Z_][A-Z\d_]*$/.test(api_key_env)) throw secretError();
  // A prefix of one letter is a drive on Windows.
  const [, prefix, rest] = request.provider ? [] : (/^([\w.-]{2,}):(?![:/])(.+)$/.exec(request.model) ?? []);
  const [provider = LOCAL_PROVIDER, model] = [request.provider ?? prefix, rest ?? request.model];
  const isLocal = provider === LOCAL_PROVIDER;
  const additions: ConfigAddition[] = [];

  const isKnown = isLocal || providers.includes(provider);
  if (!isKnown || request.type || base_url || api_key_env) {
    if (isLocal) throw new TunesmithError("invalid_request", "Name the new provider, as in PROVIDER:MODEL.");
    const type = request.type ?? (VENDORS.includes(provider) ? provider : base_url && "openai");
    if (!type && !isKnown) {
      const known = [LOCAL_PROVIDER, ...providers].join(", ");
      const message = `There is no provider "${provider}". Use one of ${known}, or add it with --base-url or --type.`;
      throw new TunesmithError("invalid_request", message);
    }
    additions.push({ section: "providers", name: provider, value: { type, base_url, api_key_env } });
  }
  const entry = {
    provider: isLocal ? undefined : provider,
    model: isLocal ? asWritten(model, folder) : model,
    base_model: baseModel && asWritten(baseModel, folder),
  };
  return [...additions, { section: "models", name, value: applyOverrides(entry, request.settings) }];
}

/** A folder is typed relative to the working folder, and written relative to the config, so that a project can move. */
function asWritten(model: string, configFolder: string): string {
  const path = folderOrName(model, ".");
  if (!isAbsolute(path)) return model;
  const way = relative(configFolder, path).replaceAll(sep, "/");
  const isOutside = way.split("/")[0] === "..";
  if (isAbsolute(way) || (isOutside && isAbsolute(model))) return path;
  return isOutside ? way : `./${way}`;
}

/** Throws unless the engine can load the entry's model. Only the project's own server knows its runs' models. */
async function check(entry: ModelEntry, config: Config, context: CliContext): Promise<ModelDetails | undefined> {
  const { model, model_path } = entry;
  try {
    if (model_path || model.includes("tinker://") || runOfModel(model)) {
      await context.connect(
        async ({ client }) => void (await client.model(model_path ? `${model}::${model_path}` : model)),
      );
      return undefined;
    }
    const { checkLocalModel } = await import("../../../app/composition/check-model.ts");
    return await unlessAborted(checkLocalModel(entry, config, context.projectDir), context.terminal.interrupted);
  } catch (error) {
    if (!(error instanceof TunesmithError)) throw error;
    throw new TunesmithError(error.code, `${error.message}\nNothing was written. --no-check writes the entry anyway.`);
  }
}

/** Writes atomically, through a symbolic link and with the file's permissions, unless it was edited in the meantime. */
async function replaceFile(path: string, original: Buffer | undefined, text: string): Promise<void> {
  const target = original ? await realpath(path) : path;
  const draft = `${target}.${process.pid}.part`;
  try {
    await mkdir(dirname(target), { recursive: true });
    await writeFile(draft, text, { flush: true });
    if (original) await chmod(draft, (await stat(target)).mode);
    if (original ? !original.equals(await readFile(target)) : existsSync(target)) {
      throw new TunesmithError("conflict", `${path} changed while the model was being checked. Run the command again.`);
    }
    await rename(draft, target);
  } catch (cause) {
    await rm(draft, { force: true });
    throw asWriteError(path, cause);
  }
}
