import type { Message, ToolCall } from "../../../chat/message.ts";
import type { ParsedReply } from "../../../models/renderers/renderer.ts";
import { didYouMean } from "../../../text/nearest.ts";
import { type CallableTool, type ToolResources, toolError } from "./tool.ts";

/** Some formats must name the tool that a result is from, even when no name could be read. */
const UNREADABLE = { role: "tool", name: "unknown", tool_call_id: "unknown" } as const;

/** One result for each call, in order, since a tool may change what the next one sees. */
export async function answerCalls(
  { message, unparsedToolCalls = [] }: ParsedReply,
  tools: readonly CallableTool[],
  resources: ToolResources,
  signal: AbortSignal,
): Promise<Message[]> {
  const results: Message[] = [];
  for (const { id, function: called } of message.tool_calls ?? []) {
    const content = await answer(called, tools, resources, signal);
    results.push({ role: "tool", name: called.name, ...(id && { tool_call_id: id }), content });
  }
  const unreadable = toolError("this call could not be read. Give a tool's name, and its arguments as a JSON object.");
  return [...results, ...unparsedToolCalls.map(() => ({ ...UNREADABLE, content: unreadable }))];
}

async function answer(
  { name, arguments: json }: ToolCall["function"],
  tools: readonly CallableTool[],
  { checkJson }: ToolResources,
  signal: AbortSignal,
): Promise<string> {
  const tool = tools.find((each) => each.name === name);
  if (!tool) {
    const names = tools.map((each) => each.name);
    const advice = didYouMean(name, names) || ` The tools are: ${names.join(", ") || "none"}.`;
    return toolError(`there is no tool "${name}".${advice}`);
  }
  const checked = await checkJson({ ...tool.parameters, type: "object" }, json, signal);
  if ("fault" in checked) return toolError(`the arguments do not fit: ${checked.fault}.`);
  const result: unknown = await tool.call(checked.json as Record<string, unknown>, signal);
  if (typeof result === "string") return result;
  throw new Error(`The tool "${name}" must return text, and returned ${typeof result}.`);
}
