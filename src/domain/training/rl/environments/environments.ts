import { z } from "zod";
import { positiveInt } from "../../../runs/spec.ts";
import type { BuiltinEnvironment } from "./define-environment.ts";
import { toolUse } from "./tool-use.ts";

export const DEFAULT_MAX_TURNS = 5;

export const BUILTIN_ENVIRONMENTS = new Map<string, BuiltinEnvironment>(Object.entries({ tools: toolUse }));

/** The keys that every environment has. The rest depend on the `type`, which may be the name of a project's file. */
export const environmentSettingsSchema = z.looseObject({
  type: z.string().min(1),
  max_turns: positiveInt.max(1000).optional().describe(`Replies in an episode. ${DEFAULT_MAX_TURNS} by default`),
  hash: z.string().optional().describe("Pins the code of a project's environment"),
});
export type EnvironmentSettings = z.infer<typeof environmentSettingsSchema>;

export const environmentSpecSchema = z
  .union([z.string().min(1), environmentSettingsSchema])
  .describe("For episodes of several turns: `tools`, a file in environments/, or {type: NAME, ...options}");
export type EnvironmentSpec = z.infer<typeof environmentSpecSchema>;
