import type { z } from "zod";
import type { Message, Tool, ToolCall } from "../../../chat/message.ts";
import type { DocumentSearch } from "../../../data/retrieval/search.ts";
import { hasCode } from "../../../errors.ts";
import type { ParsedReply, Renderer } from "../../../models/renderers/renderer.ts";
import type { JsonSchemaChecker } from "../../../offloading.ts";
import { didYouMean } from "../../../text/nearest.ts";

type JsonObject = Readonly<Record<string, unknown>>;

export interface CallableTool {
  readonly name: string;
  readonly description?: string;
  /** A JSON Schema for the arguments. Invalid ones go back to the model as an error, and never reach `call`. */
  readonly parameters?: JsonObject;
  /** Runs the tool. Return the model's mistakes as text, so that it can learn from them. Throwing fails the episode. */
  call(args: JsonObject, signal: AbortSignal): string | Promise<string>;
}

/** The services that an environment's tools use, such as search. */
export interface ToolResources {
  readonly search: DocumentSearch;
  readonly checkJson: JsonSchemaChecker;
}

export interface BuiltinTool<Options = JsonObject> {
  /** The schema of the tool's keys in a spec, where `type` is the tool's name. */
  readonly options: z.ZodObject & z.ZodType<Options>;
  /** Creates the tool: at submission, when it should throw for bad options, and again when the run starts. */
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

/** The result fields for a tool call that could not be parsed. Some chat formats require a name even then. */
const UNREADABLE = { role: "tool", name: "unknown", tool_call_id: "unknown" } as const;

/** Runs a reply's tool calls in order, because one may affect the next, and returns a message for each. */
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

/** Whether a renderer can parse the tool calls that it renders. If it cannot, no tool could ever be called. */
export function readsToolCalls(renderer: Renderer): boolean {
  try {
    const { tokens, weights } = renderer.supervisedExample(CHAT_WITH_TOOL_CALL, "last_assistant_message");
    return renderer.parseReply(tokens.filter((_, i) => weights[i])).message.tool_calls !== undefined;
  } catch (error) {
    if (hasCode(error, "invalid_data")) return false;
    throw error;
  }
}
