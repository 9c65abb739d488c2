import { z } from "zod";
import type { Tool } from "../../chat/message.ts";
import { isRecord } from "../../collections.ts";
import { jsonIn, recordIn, structureOf } from "./chat-cells.ts";
import { findCell, holdsSomething, rowError, type SourceRow } from "./row.ts";

/** Only checks. Renderers write a declaration out as it is, so its keys must keep their order. */
const toolsSchema = z.array(z.object({ function: z.object({ name: z.string().min(1) }) }));

/**
 * Every tool that the row declares: under `tools`, the older `functions`, Bedrock's `toolConfig`, or beside the
 * messages in `promptColumn`, as in OpenAI's preference rows.
 */
export function declaredTools(row: SourceRow, promptColumn = "input"): Tool[] {
  const prompt = recordIn(findCell(row.values, promptColumn));
  const places = {
    tools: findCell(row.values, "tools"),
    functions: findCell(row.values, "functions"),
    "toolConfig.tools": recordIn(findCell(row.values, "toolConfig"))?.tools,
    [`${promptColumn}.tools`]: prompt?.messages && prompt.tools,
  };
  return Object.entries(places)
    .filter(([, cell]) => holdsSomething(cell))
    .flatMap(([place, cell]) => toolsIn({ line: row.line, values: { [place]: cell } }, place));
}

function toolsIn(row: SourceRow, place: string): Tool[] {
  const cell = structureOf(row, place);
  const tools = Array.isArray(cell) ? cell.map(jsonIn).map(toOpenAi) : cell;
  const { error } = toolsSchema.safeParse(tools);
  if (!error) return tools as Tool[];
  const faults = error.issues.map(({ path, message }) => `${place}${z.core.toDotPath(path)}: ${message}.`);
  const advice = 'Tools are a list such as [{"name": "f", "parameters": {}}].';
  throw rowError(row.line, faults.with(-1, `${faults.at(-1)} ${advice}`));
}

/** A declaration is in OpenAI's wrapper, a bare function, Bedrock's `toolSpec`, or has Anthropic's `input_schema`. */
function toOpenAi(tool: unknown): unknown {
  if (!isRecord(tool)) return { function: tool };
  if ("function" in tool) return { type: "function", ...tool };
  const { inputSchema, input_schema, ...bare } = isRecord(tool.toolSpec) ? tool.toolSpec : tool;
  const parameters = isRecord(inputSchema) ? (inputSchema.json ?? inputSchema) : input_schema;
  return { type: "function", function: parameters === undefined ? bare : { ...bare, parameters } };
}
