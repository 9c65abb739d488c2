import { z } from "zod";
import { keyVariableSchema } from "../models/provider-settings.ts";

const postgresSchema = z.strictObject({
  type: z.literal("postgres"),
  url_env: keyVariableSchema.default("DATABASE_URL").describe("The variable that holds the postgres:// URL"),
  connections: z.int().min(2).default(10).describe("The most that one process opens for its stores"),
  wait_seconds: z.number().min(0).max(3600).default(15).describe("How long a query waits for a server that is away"),
});
export type PostgresSettings = z.infer<typeof postgresSchema>;

export const databaseSettingsSchema = z
  .discriminatedUnion("type", [z.strictObject({ type: z.literal("libsql") }), postgresSchema])
  .default({ type: "libsql" });
export type DatabaseSettings = z.infer<typeof databaseSettingsSchema>;
