import { z } from "zod";
import { callSettingsSchema, providerLimitsSchema } from "../../domain/models/calls/settings.ts";
import { chatDefaultsSchema } from "../../domain/models/chat-defaults.ts";
import { engineSettingsSchema } from "../../domain/models/engine-settings.ts";
import { folderSettingsSchema } from "../../domain/models/hub.ts";
import { promptRefSchema } from "../../domain/models/prompts.ts";
import {
  baseUrlSchema,
  chatProviderSchemas,
  keyVariableSchema,
  type ProviderSettingsOf,
} from "../../domain/models/provider-settings.ts";
import { rendererNameSchema } from "../../domain/models/renderers/renderers.ts";
import { steeringSchema } from "../../domain/models/steering.ts";
import type { EnvVars } from "../../domain/operations/access/environment.ts";
import { commandSettingsSchema } from "../../domain/scoring/scorers/user-defined.ts";
import {
  artifactSettingsSchema,
  customSchema,
  databaseSettingsSchema,
  moduleSettingsSchema,
  serverSettingsSchema,
  trackerSettingsSchema,
  vectorSettingsSchema,
} from "./service-settings.ts";

export const LOCAL_PROVIDER = "local";

const MB = 2 ** 20;
const size = z.int().min(1);

const localSchema = z.strictObject({ type: z.literal("local") });

const tinkerSchema = z.strictObject({
  type: z.literal("tinker"),
  base_url: baseUrlSchema,
  api_key_env: keyVariableSchema.optional(),
  protocol_version: z.string().min(1).default("0.43.0").describe("Reported to the server as the SDK's version"),
});

const customProviderSchema = customSchema.extend({
  module: customSchema.shape.module
    .optional()
    .describe(
      "A TypeScript or JavaScript file, relative to this file. Left out if `startService` is given the provider",
    ),
  trains: z.boolean().default(false).describe("True for a back end, which trains and samples"),
  limits: providerLimitsSchema.prefault({}),
});

const providerSchema = z.discriminatedUnion("type", [
  localSchema,
  tinkerSchema,
  ...chatProviderSchemas,
  customProviderSchema,
]);
export type ProviderConfig = z.infer<typeof providerSchema> & {
  /** The hash of a custom provider's module, once it is loaded. Replies that were kept under another are not reused. */
  readonly hash?: string;
};
/** A back end that comes with tunesmith. */
export type BackendConfig = z.infer<typeof localSchema | typeof tinkerSchema>;

const modelSchema = z
  .strictObject({
    provider: z.string().default(LOCAL_PROVIDER),
    model: z
      .string()
      .min(1)
      .describe(
        "The provider's name for the model, a Hub id, builtin/tiny, a checkpoint, or a folder relative to this file. A Hub id or a folder may hold a PEFT adapter",
      ),
    base_model: z
      .string()
      .min(1)
      .optional()
      .describe(
        "The Hub id or folder that a PEFT adapter is applied to. By default, the one in its adapter_config.json",
      ),
    ignore_adapter: z.boolean().optional().describe("Use the whole model of a folder that also holds an adapter"),
    revision: z.string().optional(),
    renderer: rendererNameSchema.optional(),
    model_path: z
      .string()
      .regex(/^tinker:\/\/[^/\s]+\/sampler_weights\/\S+$/, "expected tinker://RUN/sampler_weights/NAME.")
      .optional()
      .describe("A checkpoint of `model` on a Tinker server"),
    prompt: promptRefSchema.optional().describe("A versioned system prompt, such as persona@release"),
    steering: steeringSchema.optional().describe("A direction from an analysis, applied at every token"),
    ...chatDefaultsSchema.shape,
  })
  .refine(
    (entry) => entry.prompt === undefined || entry.system_prompt === undefined,
    "give prompt or system_prompt, not both.",
  );
export type ModelEntry = z.infer<typeof modelSchema>;

export const configSchema = z.strictObject({
  server: serverSettingsSchema.prefault({}),
  log: z.strictObject({ level: z.enum(["debug", "info", "warn", "error", "silent"]).default("info") }).prefault({}),
  runs: z
    .strictObject({
      concurrency: size.default(2),
      max_queued: size.default(1000),
      lease_seconds: size.default(30),
      cancel_seconds: z.number().min(0).default(10),
      stop_seconds: z.number().min(0).default(25),
    })
    .prefault({}),
  limits: z
    .strictObject({
      upload_bytes: size.default(1024 * MB),
      row_bytes: size.default(4 * MB),
      json_bytes: size.default(16 * MB),
      nesting: size.default(64),
      requests_per_minute: size.default(30_000).describe("The limit for each API key, on each node"),
      wrong_keys_per_minute: size.default(300).describe("The limit for each client address, on each node"),
    })
    .prefault({}),
  engine: engineSettingsSchema.prefault({}),
  calls: callSettingsSchema
    .extend({
      custom_middleware: z
        .array(moduleSettingsSchema)
        .default([])
        .describe("Your own, outermost first. They run outside `middleware`"),
    })
    .prefault({}),
  artifacts: artifactSettingsSchema,
  database: databaseSettingsSchema,
  vectors: vectorSettingsSchema,
  trackers: trackerSettingsSchema,
  providers: z.record(z.string(), providerSchema).default({}),
  models: z.record(z.string(), modelSchema).default({}),
  folders: z
    .record(z.string(), folderSettingsSchema)
    .default({})
    .describe("Paths, or Hub folders, that an analysis may read, by name"),
  commands: z.record(z.string(), commandSettingsSchema).default({}),
});

/** A config as a user writes it, before defaults are filled in. */
export type Settings = z.input<typeof configSchema>;

export interface Config extends z.infer<typeof configSchema> {
  readonly providers: Record<string, ProviderConfig>;
  /** The process's environment merged over .env. It holds secrets, so it is never logged or stored. */
  readonly env: EnvVars;
}

export function isBuiltInBackend(provider: ProviderConfig): provider is BackendConfig {
  return provider.type === "local" || provider.type === "tinker";
}

export function canEmbed(provider: ProviderConfig): provider is ProviderSettingsOf<"openai" | "gemini"> {
  return provider.type === "openai" || provider.type === "gemini";
}

export function onlyChats({ providers }: Pick<Config, "providers">, name: string): boolean {
  const provider = Object.hasOwn(providers, name) ? providers[name] : undefined;
  return provider !== undefined && !(provider.type === "custom" ? provider.trains : isBuiltInBackend(provider));
}
