import { z } from "zod";
import { keyVariableSchema } from "../../models/provider-settings.ts";
import { isArtifactKey } from "./artifact-key.ts";

const folderSchema = z.strictObject({
  type: z.literal("folder"),
  path: z.string().min(1).optional().describe("A mount that every node shares. By default, in the data folder"),
});

const s3Schema = z.strictObject({
  type: z.literal("s3"),
  bucket: z.string().regex(/^[a-z\d][\w.-]+$/i, "expected the bucket's name alone. A folder in it goes in prefix."),
  endpoint: z
    .url({ protocol: /^https?$/, error: "expected an address such as http://storage:8333." })
    .refine((url) => !/[@?#]/.test(url), "leave out any password or query. The keys come from variables.")
    .optional()
    .describe("Amazon S3 by default"),
  region: z
    .string()
    .regex(/^[\w-]+$/, "expected a name such as us-east-1.")
    .default("us-east-1"),
  prefix: z
    .string()
    .overwrite((prefix) => prefix.replace(/^\/+|\/+$/g, ""))
    .refine((prefix) => prefix === "" || isArtifactKey(prefix), "expected a folder such as team/tunesmith.")
    .default("")
    .describe("The folder of the bucket to keep to"),
  access_key_env: keyVariableSchema.default("AWS_ACCESS_KEY_ID"),
  secret_key_env: keyVariableSchema.default("AWS_SECRET_ACCESS_KEY"),
  session_token_env: keyVariableSchema
    .optional()
    .describe("For temporary keys. AWS_SESSION_TOKEN by default, with AWS_ACCESS_KEY_ID"),
  wait_seconds: z.number().min(0).max(3600).default(15).describe("How long a request waits for a server that is away"),
});
export type S3Settings = z.infer<typeof s3Schema>;

export const artifactSettingsSchema = z
  .discriminatedUnion("type", [folderSchema, s3Schema])
  .default({ type: "folder" });
