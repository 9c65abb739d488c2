import { z } from "zod";
import { providerLimitsSchema } from "./calls/settings.ts";

export const baseUrlSchema = z
  .url({ protocol: /^https?$/, error: "expected an address such as http://gpu-box:8000." })
  .refine((url) => !/[@?#]/.test(url), "leave out any password or query. A key goes in api_key_env.");

export const keyVariableSchema = z.string().regex(/^[A-Za-z_]\w*$/, "give the name of a variable, not the key itself.");

const httpShape = {
  base_url: baseUrlSchema.optional().describe("The API's address. By default, the vendor's own service"),
  api_key_env: keyVariableSchema
    .optional()
    .describe("The environment variable with the API key. By default the vendor's usual one, unless base_url is set"),
  extra_body: z.record(z.string(), z.json()).optional().describe("Merged into the body of every request"),
  limits: providerLimitsSchema.prefault({}),
};

const cliShape = {
  command: z.string().min(1).optional().describe("The program: a name on PATH, or an absolute path"),
  timeout_seconds: z.number().positive().max(86_400).default(600),
  // The default concurrency is low, because each call starts a process.
  limits: providerLimitsSchema.extend({ concurrency: z.int().min(1).default(4) }).prefault({}),
};

/** The settings of each type of chat-only provider. The config combines them in a union on `type`. */
export const chatProviderSchemas = [
  z.strictObject({
    type: z.literal("openai"),
    ...httpShape,
    max_tokens_key: z
      .enum(["max_tokens", "max_completion_tokens"])
      .optional()
      .describe("max_completion_tokens for OpenAI and Azure by default, and max_tokens elsewhere"),
  }),
  z.strictObject({ type: z.literal("anthropic"), ...httpShape }),
  z.strictObject({ type: z.literal("gemini"), ...httpShape }),
  z.strictObject({ type: z.literal("codex_cli"), ...cliShape }),
  z.strictObject({ type: z.literal("claude_cli"), ...cliShape }),
] as const;

export type ChatProviderSettings = z.infer<(typeof chatProviderSchemas)[number]>;
export type ChatProviderType = ChatProviderSettings["type"];
export type ProviderSettingsOf<Type extends ChatProviderType> = Extract<ChatProviderSettings, { type: Type }>;
