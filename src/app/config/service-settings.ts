import { z } from "zod";
import { baseUrlSchema, keyVariableSchema } from "../../domain/models/provider-settings.ts";
import { isLoopback } from "../../domain/operations/access/loopback.ts";
import { isArtifactKey } from "../../domain/operations/storage/artifact-key.ts";

/** A list setting. It also accepts comma-separated text, which is how an environment variable holds a list. */
function listOf<Item extends z.ZodType>(item: Item): z.ZodDefault<z.ZodType<z.output<Item>[]>> {
  const split = (value: unknown): unknown => (typeof value === "string" ? value.trim().split(/\s*,\s*/) : value);
  return z.preprocess(split, z.array(item)).default([]);
}

const hostSchema = z
  .string()
  .toLowerCase()
  .regex(/^([\w.-]+|\[[\da-f:]+\])(:\d+)?$/, "expected a name such as tunesmith.example.com, with a port or without.");

const addressSchema = z.union([z.ipv4(), z.ipv6(), z.cidrv4(), z.cidrv6()], "expected an IP address or a CIDR range.");

export const serverSettingsSchema = z.strictObject({
  host: z.string().min(1).default("127.0.0.1"),
  port: z.int().min(0).max(65535).default(7463),
  allowed_hosts: listOf(hostSchema).describe("The names by which clients and browsers reach the server"),
  trusted_proxies: listOf(addressSchema).describe("The proxy addresses whose X-Forwarded-* headers are trusted"),
});
export type ServerSettings = z.infer<typeof serverSettingsSchema>;

/** Whether other machines can reach the server. One on loopback with `allowed_hosts` is behind a proxy or tunnel. */
export function isReachableByOthers({ host, allowed_hosts }: ServerSettings): boolean {
  return !isLoopback(host) || allowed_hosts.length > 0;
}

const waitSchema = z.number().min(0).max(3600).default(15).describe("How long to wait for an unavailable server");

const postgresSchema = z.strictObject({
  type: z.literal("postgres"),
  url_env: keyVariableSchema.default("DATABASE_URL").describe("The variable that holds the postgres:// URL"),
  connections: z.int().min(2).default(10).describe("The most connections that one process opens for its stores"),
  wait_seconds: waitSchema,
});

export const databaseSettingsSchema = z
  .discriminatedUnion("type", [z.strictObject({ type: z.literal("libsql") }), postgresSchema])
  .default({ type: "libsql" });

const folderSchema = z.strictObject({
  type: z.literal("folder"),
  path: z.string().min(1).optional().describe("A folder that every node can reach. By default inside the data folder"),
});

const s3Schema = z.strictObject({
  type: z.literal("s3"),
  bucket: z.string().regex(/^[a-z\d][\w.-]+$/i, "expected the bucket's name alone. A folder in it goes in prefix."),
  endpoint: z
    .url({ protocol: /^https?$/, error: "expected an address such as http://storage:8333." })
    .refine((url) => !/[@?#]/.test(url), "leave out any password or query. The keys come from variables.")
    .optional()
    .describe("The URL of the storage server. Amazon S3 by default"),
  region: z
    .string()
    .regex(/^[\w-]+$/, "expected a name such as us-east-1.")
    .default("us-east-1"),
  prefix: z
    .string()
    .overwrite((prefix) => prefix.replace(/^\/+|\/+$/g, ""))
    .refine((prefix) => prefix === "" || isArtifactKey(prefix), "expected a folder such as team/tunesmith.")
    .default("")
    .describe("The folder in the bucket under which all files are stored"),
  access_key_env: keyVariableSchema.default("AWS_ACCESS_KEY_ID"),
  secret_key_env: keyVariableSchema.default("AWS_SECRET_ACCESS_KEY"),
  session_token_env: keyVariableSchema
    .optional()
    .describe("The variable with a temporary key's token. With AWS_ACCESS_KEY_ID, AWS_SESSION_TOKEN by default"),
  wait_seconds: waitSchema,
});

export const artifactSettingsSchema = z
  .discriminatedUnion("type", [folderSchema, s3Schema])
  .default({ type: "folder" });

const chromaSchema = z.strictObject({
  type: z.literal("chroma"),
  base_url: baseUrlSchema,
  api_key_env: keyVariableSchema.optional(),
  tenant: z.string().min(1).default("default_tenant"),
  database: z.string().min(1).default("default_database"),
});

/** The keys that name an adapter of the user's own. */
export const moduleSettingsSchema = z.strictObject({
  module: z.string().min(1).describe("A TypeScript or JavaScript file, relative to this file"),
  options: z.record(z.string(), z.json()).default({}).describe("Given to the module, if it exports a function"),
  api_key_env: keyVariableSchema.optional().describe("The variable whose value the module gets as `apiKey`"),
});
export type ModuleSettings = z.infer<typeof moduleSettingsSchema>;

export const customSchema = z.strictObject({ type: z.literal("custom"), ...moduleSettingsSchema.shape });

export const vectorSettingsSchema = z
  .discriminatedUnion("type", [z.strictObject({ type: z.literal("libsql") }), chromaSchema, customSchema])
  .default({ type: "libsql" });

const mlflowSchema = z.strictObject({
  type: z.literal("mlflow"),
  base_url: baseUrlSchema,
  api_key_env: keyVariableSchema.optional().describe("The variable whose value is sent as a bearer token"),
  experiment: z.string().min(1).max(500).default("tunesmith"),
});

export const trackerSettingsSchema = z
  .array(z.discriminatedUnion("type", [z.strictObject({ type: z.literal("tensorboard") }), mlflowSchema, customSchema]))
  .refine(
    (list) => new Set(list.map((each) => (each.type === "custom" ? each.module : each.type))).size === list.length,
    "give each type of tracker once.",
  )
  .default([]);
