import type { ServiceIdentifier } from "inversify";
import { z } from "zod";
import { createClient, type TunesmithClient } from "./adapters/client/client.ts";
import { createProcessPool } from "./app/composition/container.ts";
import { isBackendAdapter } from "./app/composition/custom-adapters.ts";
import type { Config, Settings } from "./app/config/config.ts";
import { configFrom, mergeSettings } from "./app/config/load-config.ts";
import { mergeInto } from "./app/config/overrides.ts";
import { newKey } from "./app/operations/access/secrets.ts";
import { TOKENS } from "./app/tokens.ts";
import { definedEntries } from "./domain/collections.ts";
import { TunesmithError } from "./domain/errors.ts";
import type { EnvVars } from "./domain/operations/access/environment.ts";
import { type ProjectScorer, projectScorerSchema } from "./domain/scoring/project-scorer.ts";
import { scorerNameSchema } from "./domain/scoring/scorers/scorer.ts";
import { validate } from "./domain/validation.ts";
import type { Backend } from "./ports/backend.ts";
import type { ChatMiddleware, ChatProvider } from "./ports/chat-provider.ts";
import type { Tracker } from "./ports/tracker.ts";
import { startService } from "./service.ts";

/** The tokens that are not ports, or that have an option of their own. */
const NOT_PORTS = ["config", "directions", "servedCheckpoints", "backends", "trackers"] as const;

/** The adapter of each port, by the port's name. */
export type Ports = {
  readonly [Name in Exclude<
    keyof typeof TOKENS,
    (typeof NOT_PORTS)[number]
  >]: (typeof TOKENS)[Name] extends ServiceIdentifier<infer Port> ? Port : never;
};

/** The adapters that are given here stay the caller's: the service closes none of them, apart from a queue. */
export interface StartOptions {
  /** The folder for the database and the checkpoints. `.tunesmith` by default. */
  readonly dataDir?: string;
  /** The keys of `tunesmith.yaml`. They override the config file and the environment. */
  readonly config?: Settings;
  /** A config file, whose folder is the project. Without one, no file is read, and the project is the working folder. */
  readonly configFile?: string;
  /** The environment variables. `process.env` by default. */
  readonly env?: EnvVars;
  /** Chat providers and back ends, by name. One replaces the config's provider of that name, `local` included. */
  readonly providers?: Readonly<Record<string, ChatProvider | Backend>>;
  /** Steps around every chat call, outermost first. They run outside those that the config names. */
  readonly middleware?: readonly ChatMiddleware[];
  readonly trackers?: Readonly<Record<string, Tracker>>;
  /** Functions that specs can name as scorers and as rewards. */
  readonly scorers?: Readonly<Record<string, ProjectScorer>>;
  readonly ports?: Partial<Ports>;
  /** Whether to continue the runs that were left unfinished in the data folder. True by default. */
  readonly resume?: boolean;
}

export interface Service {
  readonly client: TunesmithClient;
  /** The address of the REST API and the web page. */
  readonly url: string;
  /** A full-access API key, for other clients. It is valid until the service closes. */
  readonly apiKey: string;
  /** Closes at once, and frees the data folder. A run in progress continues from its last save at the next start. */
  close(): Promise<void>;
}

const given = z.custom<object>((value) => Object(value) === value, "expected an object.");
const byName = z.record(z.string(), given).optional();
const portNames = Object.keys(TOKENS).filter((name) => !NOT_PORTS.some((other) => other === name));

/** Checks options that come from JavaScript. The config and each adapter are checked where they are used. */
const optionsSchema = z.strictObject({
  dataDir: z.string().min(1).optional(),
  config: z.looseObject({}, "expected the config's keys as an object. A file goes in configFile.").optional(),
  configFile: z.string().min(1).optional(),
  env: given.optional(),
  providers: byName,
  middleware: z.array(given).optional(),
  trackers: byName,
  scorers: z.record(scorerNameSchema, projectScorerSchema).optional(),
  ports: z.strictObject(Object.fromEntries(portNames.map((name) => [name, given.optional()]))).optional(),
  resume: z.boolean().default(true),
} satisfies Record<keyof StartOptions, z.ZodType>);

export async function startInProcess(options: StartOptions): Promise<Service> {
  const { dataDir, configFile, resume, scorers } = validate(optionsSchema, options, "invalid_config");
  // A pool of its own lets the service end every process that it started.
  const pool = createProcessPool();
  const ports = { processPool: pool, ...Object.fromEntries(definedEntries(options.ports ?? {})) };
  const adapters = { ...options, scorers, ports };
  const service = await startService({ dataDir, configFile, config: configOf(options), adapters, resume });

  const { url, key: apiKey } = service;
  const closed = new AbortController();
  let closing: Promise<void> | undefined;
  return {
    client: createClient({ url, apiKey, signal: closed.signal }),
    url,
    apiKey,
    close() {
      closed.abort(new TunesmithError("not_ready", "The service has been closed."));
      closing ??= service.close().finally(() => pool.close());
      return closing;
    },
  };
}

/** A project's file and environment are written for `tunesmith serve`, so they do not choose the address or the log. */
const IN_PROCESS = { server: { host: "127.0.0.1", port: 0 }, log: { level: "silent" } };

function configOf({ config = {}, configFile, env = process.env, providers = {} }: StartOptions): Config {
  const merged = mergeSettings({ file: configFile ?? null, env });
  const entries = Object.entries(providers).map(([name, provider]) => {
    const written = config.providers?.[name];
    return [name, { ...(written?.type === "custom" && written), type: "custom", trains: isBackendAdapter(provider) }];
  });
  const changes = [IN_PROCESS, config, { providers: Object.fromEntries(entries) }];
  const settings = changes.reduce<Record<string, unknown>>(mergeInto, merged.settings);
  // A server that has no key answers anyone on the machine, and the program did not ask for a server.
  const keyed = { ...merged.env, TUNESMITH_API_KEY: merged.env.TUNESMITH_API_KEY || newKey() };
  return configFrom({ ...merged, settings, env: keyed });
}
