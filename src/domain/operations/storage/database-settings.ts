import { z } from "zod";
import { keyVariableSchema } from "../../models/provider-settings.ts";

export const POSTGRES_DEFAULTS = { connections: 10, wait_seconds: 15 };

const postgresSchema = z.strictObject({
  type: z.literal("postgres"),
  url_env: keyVariableSchema.default("DATABASE_URL").describe("The variable that holds the postgres:// URL"),
  connections: z
    .int()
    .min(2)
    .default(POSTGRES_DEFAULTS.connections)
    .describe("The most that one process opens for its stores"),
  wait_seconds: z
    .number()
    .min(0)
    .max(3600)
    .default(POSTGRES_DEFAULTS.wait_seconds)
    .describe("How long a query waits for a server that is away"),
});
export type PostgresSettings = z.infer<typeof postgresSchema>;

export const databaseSettingsSchema = z
  .discriminatedUnion("type", [z.strictObject({ type: z.literal("libsql") }), postgresSchema])
  .default({ type: "libsql" });
export type DatabaseSettings = z.infer<typeof databaseSettingsSchema>;
