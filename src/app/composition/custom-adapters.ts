import { basename, dirname } from "node:path";
import { FolderProject } from "../../adapters/project/folder-project.ts";
import { messageOf, TunesmithError } from "../../domain/errors.ts";
import type { EnvVars } from "../../domain/operations/access/environment.ts";
import type { ScorerFunction } from "../../domain/scoring/project-scorer.ts";
import * as moduleApi from "../../module-api.ts";
import type { Backend } from "../../ports/backend.ts";
import type { ChatMiddleware, ChatProvider } from "../../ports/chat-provider.ts";
import type { ModuleContext } from "../../ports/project.ts";
import type { Tracker } from "../../ports/tracker.ts";
import type { VectorStore } from "../../ports/vector-store.ts";
import type { Config } from "../config/config.ts";
import type { ModuleSettings } from "../config/service-settings.ts";
import type { NamedMiddleware } from "../models/calls/custom-middleware.ts";
import type { TOKENS } from "../tokens.ts";

/** The adapters that an embedding program gives to the service. */
export interface GivenAdapters {
  readonly providers?: Readonly<Record<string, ChatProvider | Backend>>;
  readonly middleware?: readonly ChatMiddleware[];
  readonly trackers?: Readonly<Record<string, Tracker>>;
  readonly scorers?: Readonly<Record<string, ScorerFunction>>;
  readonly ports?: { readonly [Name in keyof typeof TOKENS]?: unknown };
}

/** The user's own adapters, from the embedding program and from the config's modules. */
export interface CustomAdapters {
  /** The config, with the hash of each provider's module. */
  readonly config: Config;
  readonly chatProviders: ReadonlyMap<string, ChatProvider>;
  readonly backends: ReadonlyMap<string, Backend>;
  readonly middleware: readonly NamedMiddleware[];
  readonly trackers: ReadonlyMap<string, Tracker>;
  readonly scorers: ReadonlyMap<string, ScorerFunction>;
  readonly ports: NonNullable<GivenAdapters["ports"]>;
}

/** A port as error messages name it, and the methods that its adapters must have. */
interface Port<Adapter> {
  readonly name: string;
  readonly methods: readonly (keyof Adapter & string)[];
}

const CHAT_PROVIDER: Port<ChatProvider> = { name: "a chat provider", methods: ["chat"] };
const MIDDLEWARE: Port<ChatMiddleware> = { name: "a middleware", methods: ["chat"] };
const TRACKER: Port<Tracker> = { name: "a tracker", methods: ["open"] };
const BACKEND: Port<Backend> = {
  name: "a back end",
  methods: ["describe", "openTrainer", "openSampler", "adapterFiles", "removeCheckpoint", "close"],
};
export const VECTOR_STORE: Port<VectorStore> = {
  name: "a vector store",
  methods: ["save", "find", "names", "drop", "upsert", "get", "list", "query", "delete", "close"],
};

export function isBackendAdapter(provider: object): boolean {
  return "openTrainer" in provider;
}

/** Checks the given adapters and loads the config's modules. For each module, `cleanups` gains a function that closes it. */
export async function openCustomAdapters(
  config: Config,
  cleanups: (() => unknown)[],
  given: GivenAdapters = {},
): Promise<CustomAdapters> {
  async function open<Adapter>(where: string, settings: ModuleSettings, port: Port<Adapter>) {
    const loaded = await loadAdapter(where, settings, config.env, port);
    cleanups.push(() => Object(loaded.adapter).close?.());
    return loaded;
  }

  const providers = { ...config.providers };
  const chatProviders = new Map<string, ChatProvider>();
  const backends = new Map<string, Backend>();
  for (const [name, settings] of Object.entries(config.providers)) {
    if (settings.type !== "custom") continue;
    const { module, trains } = settings;
    const where = `providers.${name}`;
    const adapterOf = async <Adapter>(port: Port<Adapter>): Promise<Adapter> => {
      if (given.providers && Object.hasOwn(given.providers, name))
        return checkGiven(where, given.providers[name], port);
      if (module === undefined)
        throw new TunesmithError("invalid_config", `${where}.module: name the provider's file.`);
      const { adapter, hash } = await open(where, { ...settings, module }, port);
      providers[name] = { ...settings, hash };
      return adapter;
    };
    if (trains) backends.set(name, await adapterOf(BACKEND));
    else chatProviders.set(name, await adapterOf(CHAT_PROVIDER));
  }

  const middleware: NamedMiddleware[] = (given.middleware ?? []).map((each, index) => {
    const name = `middleware[${index}]`;
    return { name, middleware: checkGiven(name, each, MIDDLEWARE) };
  });
  for (const [index, settings] of config.calls.custom_middleware.entries()) {
    const { adapter, hash } = await open(`calls.custom_middleware[${index}]`, settings, MIDDLEWARE);
    middleware.push({ name: basename(settings.module), middleware: adapter, version: [hash, settings.options] });
  }

  const trackers = new Map<string, Tracker>();
  for (const [name, tracker] of Object.entries(given.trackers ?? {})) {
    trackers.set(name, checkGiven(`trackers.${name}`, tracker, TRACKER));
  }
  for (const [index, settings] of config.trackers.entries()) {
    if (settings.type !== "custom") continue;
    const where = `trackers[${index}]`;
    trackers.set(`${basename(settings.module)} (${where})`, (await open(where, settings, TRACKER)).adapter);
  }

  const ports = { ...given.ports };
  if (ports.vectorStore) checkGiven("ports.vectorStore", ports.vectorStore, VECTOR_STORE);
  else if (config.vectors.type === "custom")
    ports.vectorStore = (await open("vectors", config.vectors, VECTOR_STORE)).adapter;

  const scorers = new Map(Object.entries(given.scorers ?? {}));
  return { config: { ...config, providers }, chatProviders, backends, middleware, trackers, scorers, ports };
}

/** Loads a module whose default export is an adapter, or a function that makes one. */
export async function loadAdapter<Adapter>(
  where: string,
  { module, options, api_key_env }: ModuleSettings,
  env: EnvVars,
  port: Port<Adapter>,
): Promise<{ adapter: Adapter; hash: string }> {
  const context: ModuleContext = { options, apiKey: (api_key_env && env[api_key_env]?.trim()) || undefined };
  const refusal = (problem: string): TunesmithError => {
    const wanted = `It must \`export default\` ${describe(port)}, or a function that returns one.`;
    const said = context.apiKey ? problem.replaceAll(context.apiKey, "[key]") : problem;
    return new TunesmithError("invalid_config", `${where}: ${module} ${said.replace(/\.?$/, ".")} ${wanted}`);
  };
  const { exports, hash } = await new FolderProject(dirname(module), moduleApi)
    .load(basename(module))
    .catch((error) => {
      throw refusal(`cannot be loaded: ${messageOf(error)}`);
    });
  let adapter = exports.default;
  if (adapter === undefined) throw refusal("has no default export");
  try {
    if (typeof adapter === "function") adapter = await adapter(context);
  } catch (error) {
    throw refusal(`exports a function that threw: ${messageOf(error)}`);
  }
  const missing = missingMethods(adapter, port);
  if (!missing) return { adapter: adapter as Adapter, hash };
  const advice =
    port.name === CHAT_PROVIDER.name && isBackendAdapter(Object(adapter)) ? ". For a back end, set `trains: true`" : "";
  throw refusal(`gives a value that lacks ${missing}${advice}`);
}

function checkGiven<Adapter>(where: string, adapter: unknown, port: Port<Adapter>): Adapter {
  const missing = missingMethods(adapter, port);
  if (!missing) return adapter as Adapter;
  throw new TunesmithError("invalid_config", `${where}: this lacks ${missing}. Give ${describe(port)}.`);
}

function missingMethods<Adapter>(adapter: unknown, { methods }: Port<Adapter>): string {
  return listMethods(methods.filter((method) => typeof Object(adapter)[method] !== "function"));
}

function describe<Adapter>({ name, methods }: Port<Adapter>): string {
  return `${name}, which is an object with ${listMethods(methods)}`;
}

function listMethods(methods: readonly string[]): string {
  return methods.map((method) => `${method}()`).join(", ");
}
