import { z } from "zod";
import { passages } from "../../../data/retrieval/document.ts";
import { searchSchema } from "../../../data/retrieval/search.ts";
import { validate } from "../../../validation.ts";
import { calculator } from "./calculator.ts";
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

export const toolSpecSchema = z.union([z.string().pipe(z.enum(Object.keys(TOOLS))), settingsSchema]);
export type ToolSpec = z.infer<typeof toolSpecSchema>;

export async function createTool(spec: ToolSpec, resources: ToolResources): Promise<CallableTool> {
  const settings = typeof spec === "string" ? validate(settingsSchema, { type: spec }, "invalid_spec") : spec;
  const tool: BuiltinTool = TOOLS[settings.type];
  return tool.create(settings, resources);
}
