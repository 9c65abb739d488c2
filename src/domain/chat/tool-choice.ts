import type { Tool } from "./message.ts";

/** Whether a reply may call tools, must not, must call one or more, or must call the named tool once. */
export type ToolChoice = "auto" | "none" | "required" | { readonly name: string };

export function forcesCall(choice: ToolChoice | undefined): boolean {
  return choice === "required" || typeof choice === "object";
}

/** The tools that a reply may call. */
export function callableTools(tools: readonly Tool[] = [], choice: ToolChoice = "auto"): readonly Tool[] {
  if (typeof choice === "object") return tools.filter((tool) => tool.function.name === choice.name);
  return choice === "none" ? [] : tools;
}

/** The JSON Schema of a tool's arguments, which are always an object. */
export function argumentsSchema({ function: { parameters } }: Tool): Readonly<Record<string, unknown>> {
  return { type: "object", ...(parameters ?? { properties: {} }) };
}

/** `strict` says how calls are checked, and is no part of the declaration that a model was trained on. */
export function withoutStrict(tool: Tool): Tool {
  const { strict: _, ...declaration } = tool.function;
  return { ...tool, function: declaration };
}
