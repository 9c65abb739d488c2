import { z } from "zod";

/** Tinker's SDK refuses any API key without this prefix. */
export const KEY_PREFIX = "tml-";

/** An API key is the prefix and 32 random bytes. They are in hex so that a double click selects all of them. */
export const KEY_PATTERN = /tml-[0-9a-f]{64}/;

const accessSchema = z
  .enum(["full", "read", "chat"])
  .describe(
    "A `read` key cannot change anything or spend money. A `chat` key can only call models, and see the chats that it stored",
  );
export type AccessLevel = z.infer<typeof accessSchema>;

export const ACCESS_NAMES: Record<AccessLevel, string> = { full: "full", read: "read-only", chat: "chat-only" };

export const keyRequestSchema = z.strictObject({
  name: z
    .string()
    .regex(
      /^\w[\w .@-]{0,63}$/,
      "expected up to 64 letters, digits, spaces and . _ @ -, starting with a letter or digit.",
    )
    .describe("The person or program that uses the key"),
  access: accessSchema.default("full"),
});
export type KeyRequest = z.input<typeof keyRequestSchema>;

export const apiKeySchema = z.object({
  id: z.string(),
  name: z.string(),
  access: accessSchema,
  ends_with: z.string().describe("The key's last four characters"),
  created_at: z.string(),
  last_used_at: z.string().nullable().describe("When the key was last used, to within a minute"),
  revoked_at: z.string().nullable(),
});
export type ApiKey = z.infer<typeof apiKeySchema>;

export const createdKeySchema = apiKeySchema.extend({
  key: z.string().describe("The secret key, which is shown only once"),
});
export type CreatedKey = z.infer<typeof createdKeySchema>;

export const callerSchema = z.object({
  via: z
    .enum(["key", "environment", "data_folder", "loopback"])
    .describe("A stored key, TUNESMITH_API_KEY, the data folder's own key, or a server that needs none"),
  access: accessSchema,
  key: apiKeySchema.pick({ id: true, name: true }).nullable().describe("The stored key that was used, if any"),
});
export type ApiCaller = z.infer<typeof callerSchema>;
