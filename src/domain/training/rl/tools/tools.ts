import { z } from "zod";
import { validate } from "../../../validation.ts";
import { calculator } from "./calculator.ts";
import { search } from "./search.ts";
import type { BuiltinTool, CallableTool, ToolResources } from "./tool.ts";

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
