import { z } from "zod";
import { createTool, type ToolSpec, toolSpecSchema } from "../tools/tools.ts";
import type { BuiltinEnvironment } from "./define-environment.ts";

/** The row's prompt, with built-in tools. The first reply that calls none is the answer. */
export const toolUse: BuiltinEnvironment<{ tools: ToolSpec[] }> = {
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
