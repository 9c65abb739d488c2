import type { z } from "zod";
import type { Message, Tool, ToolCall } from "../../../chat/message.ts";
import type { SearchFunction } from "../../../data/retrieval/search.ts";
import { hasCode } from "../../../errors.ts";
import type { ParsedReply, Renderer } from "../../../models/renderers/renderer.ts";
import type { CheckJson } from "../../../offloading.ts";
import { didYouMean } from "../../../text/nearest.ts";

type JsonObject = Readonly<Record<string, unknown>>;

export interface CallableTool {
  readonly name: string;
  readonly description?: string;
  /** A JSON Schema. Arguments that do not fit it go back to the model as an error, and never reach `call`. */
  readonly parameters?: JsonObject;
  /** Return the model's own mistakes as text, so that it can learn from them. Throwing fails the episode. */
  call(args: JsonObject, signal: AbortSignal): string | Promise<string>;
}

/** What tools need from outside the domain. */
export interface ToolResources {
  readonly search: SearchFunction;
  readonly checkJson: CheckJson;
}

export interface BuiltinTool<Options = JsonObject> {
  /** Its keys in a spec, with its name as `type`. */
  readonly options: z.ZodObject & z.ZodType<Options>;
  /** Called when a run is submitted, which is the time to refuse, and again when it starts. */
  create(options: Options, resources: ToolResources): CallableTool | Promise<CallableTool>;
}

export function declarationOf({ name, description, parameters }: CallableTool): Tool {
  return {
    type: "function",
    function: { name, ...(description && { description }), ...(parameters && { parameters }) },
  };
}

export function toolError(reason: string): string {
  return `Error: ${reason}`;
}

/** Some formats must name the tool that a result is from, even when no name could be read. */
const UNREADABLE = { role: "tool", name: "unknown", tool_call_id: "unknown" } as const;

/** One result for each call, in order, since a tool may change what the next one sees. */
export async function runToolCalls(
  { message, unparsedToolCalls = [] }: ParsedReply,
  tools: readonly CallableTool[],
  resources: ToolResources,
  signal: AbortSignal,
): Promise<Message[]> {
  const results: Message[] = [];
  for (const { id, function: called } of message.tool_calls ?? []) {
    const content = await runToolCall(called, tools, resources, signal);
    results.push({ role: "tool", name: called.name, ...(id && { tool_call_id: id }), content });
  }
  const unreadable = toolError("this call could not be read. Give a tool's name, and its arguments as a JSON object.");
  return [...results, ...unparsedToolCalls.map(() => ({ ...UNREADABLE, content: unreadable }))];
}

async function runToolCall(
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

const CHAT_WITH_TOOL_CALL: readonly Message[] = [
  { role: "user", content: "?" },
  {
    role: "assistant",
    content: "",
    tool_calls: [{ type: "function", id: "functions.f:0", function: { name: "f", arguments: "{}" } }],
  },
];

/** Whether a call that the format writes is read back as one. If not, no tool could ever be called. */
export function readsToolCalls(renderer: Renderer): boolean {
  try {
    const { tokens, weights } = renderer.supervisedExample(CHAT_WITH_TOOL_CALL, "last_assistant_message");
    return renderer.parseReply(tokens.filter((_, i) => weights[i])).message.tool_calls !== undefined;
  } catch (error) {
    if (hasCode(error, "invalid_data")) return false;
    throw error;
  }
}
