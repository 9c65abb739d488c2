import { z } from "zod";
import { passages } from "../../../data/retrieval/document.ts";
import { searchSchema } from "../../../data/retrieval/search.ts";
import { positiveInt } from "../../../runs/spec.ts";
import { validate } from "../../../validation.ts";
import { calculator } from "./calculator.ts";
import type { BuiltinEnvironment } from "./environment.ts";
import type { BuiltinTool, CallableTool, ToolResources } from "./tool-calls.ts";

const MAX_QUERY_LENGTH = 2000;

const searchOptions = z.strictObject({
  type: z.literal("search"),
  ...searchSchema.shape,
  description: z.string().min(1).default("Finds the passages that are nearest in meaning to a query."),
});

const search = {
  options: searchOptions,
  create: ({ description, ...settings }, resources) => ({
    name: "search",
    description,
    parameters: {
      type: "object",
      properties: { query: { type: "string", maxLength: MAX_QUERY_LENGTH } },
      required: ["query"],
    },
    call: async ({ query }, signal) =>
      passages(await resources.search(settings, String(query), signal)) || "Nothing was found.",
  }),
} satisfies BuiltinTool<z.infer<typeof searchOptions>>;

const TOOLS = { calculator, search };

const schemas = Object.values(TOOLS).map(({ options }) => options);
const settingsSchema = z.discriminatedUnion("type", schemas as [(typeof schemas)[number]]);

const toolSpecSchema = z.union([z.string().pipe(z.enum(Object.keys(TOOLS))), settingsSchema]);
type ToolSpec = z.infer<typeof toolSpecSchema>;

async function createTool(spec: ToolSpec, resources: ToolResources): Promise<CallableTool> {
  const settings = typeof spec === "string" ? validate(settingsSchema, { type: spec }, "invalid_spec") : spec;
  const tool: BuiltinTool = TOOLS[settings.type];
  return tool.create(settings, resources);
}

/** The built-in `tools` environment: the row's prompt plus tools. The first reply without a tool call ends it. */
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
  max_turns: positiveInt
    .max(1000)
    .optional()
    .describe(`The most replies in an episode, ${DEFAULT_MAX_TURNS} by default`),
  hash: z.string().optional().describe("Pins the code of a project's environment"),
});
export type EnvironmentSettings = z.infer<typeof environmentSettingsSchema>;

export const environmentSpecSchema = z
  .union([z.string().min(1), environmentSettingsSchema])
  .describe("For episodes of several turns: `tools`, a file in environments/, or {type: NAME, ...options}");
export type EnvironmentSpec = z.infer<typeof environmentSpecSchema>;
