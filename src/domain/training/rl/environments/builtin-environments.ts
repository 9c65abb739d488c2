import { z } from "zod";
import { positiveInt } from "../../../runs/spec.ts";
import { createTool, type ToolSpec, toolSpecSchema } from "./builtin-tools.ts";
import type { BuiltinEnvironment } from "./environment.ts";

/**
 * The built-in `tools` environment: the row's prompt plus built-in tools. The first reply without a tool call ends it.
 */
const toolUse: BuiltinEnvironment<{ tools: ToolSpec[] }> = {
  options: z.strictObject({ tools: z.array(toolSpecSchema).min(1).default(["calculator"]) }),
  async pin({ tools }, pinSearch) {
    const pinned = tools.map((tool, i) =>
      typeof tool !== "string" && tool.type === "search" ? pinSearch(tool, `tools[${i}]`) : tool,
    );
    return { tools: await Promise.all(pinned) };
  },
  async create(options, resources) {
    const tools = await Promise.all(options.tools.map((spec) => createTool(spec, resources)));
    return { start: () => ({ tools }) };
  },
};

export const DEFAULT_MAX_TURNS = 5;

export const BUILTIN_ENVIRONMENTS = new Map<string, BuiltinEnvironment>(Object.entries({ tools: toolUse }));

/** The keys that every environment has. The rest depend on the `type`, which may be the name of a project's file. */
export const environmentSettingsSchema = z.looseObject({
  type: z.string().min(1),
  max_turns: positiveInt.max(1000).optional().describe(`The most replies in an episode, ${DEFAULT_MAX_TURNS} by default`),
  hash: z.string().optional().describe("Pins the code of a project's environment"),
});
export type EnvironmentSettings = z.infer<typeof environmentSettingsSchema>;

export const environmentSpecSchema = z
  .union([z.string().min(1), environmentSettingsSchema])
  .describe("For episodes of several turns: `tools`, a file in environments/, or {type: NAME, ...options}");
export type EnvironmentSpec = z.infer<typeof environmentSpecSchema>;
