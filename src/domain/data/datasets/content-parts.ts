import { isRecord } from "../../collections.ts";
import { parseCellJson } from "./exact-json.ts";
import { textOfCell } from "./row.ts";

type Fields = Readonly<Record<string, unknown>>;

/** A message's content, with the calls and results that some dialects keep inside it. All are in OpenAI's shapes. */
export interface Content {
  readonly content: unknown;
  readonly calls: unknown[];
  readonly results: Fields[];
}

/**
 * Reads the parts of OpenAI's, Anthropic's, Bedrock's and LLaMA-Factory's messages. A part of the right kind but the
 * wrong shape is passed on, for the message's schema to refuse.
 */
export function readParts(
  written: unknown,
  isToolResult: boolean,
  refuse: (path: string, reason: string) => void,
): Content {
  const [parts, calls, results]: [unknown[], unknown[], Fields[]] = [[], [], []];
  if (isToolResult) return { content: resultText(written, ".content", refuse), calls, results };
  if (!Array.isArray(written)) return { content: written, calls, results };

  for (const [index, each] of written.entries()) {
    const part: Fields = isRecord(each) ? each : { text: each };
    const path = `.content[${index}]`;
    const kind = kindOf(part);
    const inner = isRecord(part[kind]) ? part[kind] : part;
    const id = inner.toolUseId ?? inner.tool_use_id ?? inner.id;
    if (TEXT_KINDS.includes(kind)) parts.push({ type: "text", text: textIn(part) });
    else if (kind === "thinking" || kind === "reasoning" || kind === "reasoningContent") {
      const thinking = isRecord(inner.reasoningText) ? inner.reasoningText.text : (part[kind] ?? textIn(part));
      parts.push({ type: "thinking", thinking });
    } else if (kind === "tool_call") calls.push(...callsIn(part.value ?? inner));
    else if (kind === "tool_use" || kind === "toolUse") {
      calls.push({ id, function: { name: inner.name, arguments: inner.input } });
    } else if (kind === "tool_result" || kind === "toolResult") {
      results.push({ role: "tool", tool_call_id: id, content: resultText(inner.content ?? "", path, refuse) });
    } else refuse(path, notText(kind));
  }
  return { content: parts, calls, results };
}

/** One call or several, perhaps as JSON text, each either in OpenAI's wrapper or a bare name and arguments. */
export function callsIn(written: unknown): unknown[] {
  try {
    return [typeof written === "string" ? parseCellJson(written) : written]
      .flat()
      .map((call) => (isRecord(call) && !("function" in call) ? { id: call.id, function: call } : call));
  } catch {
    // Left for the schema to refuse.
    return [written];
  }
}

const TEXT_KINDS = ["text", "input_text", "output_text", "refusal"];
const MEDIA_KIND = /^(input_)?(image|audio|video|document|file)(_url)?$/;

/** Bedrock names a part's kind by its one key. */
function kindOf(part: Fields): string {
  return String(part.type ?? Object.keys(part).find((key) => part[key] !== null));
}

function textIn(part: Fields): unknown {
  return part.text ?? part.value ?? part.refusal;
}

function notText(kind: string): string {
  return `a part of the kind "${kind}" cannot be used. Only text, reasoning and tool calls can, so remove it.`;
}

/** A tool may return parts, or any JSON, which the model then reads as text. */
function resultText(written: unknown, path: string, refuse: (path: string, reason: string) => void): unknown {
  if (written === undefined) return undefined;
  const parts = Array.isArray(written) ? written.filter(isRecord) : [];
  const media = parts.find((part) => MEDIA_KIND.test(kindOf(part)) && isRecord(part[kindOf(part)] ?? part.source));
  if (media) refuse(path, notText(kindOf(media)));
  const texts = parts.flatMap((part) => {
    const { type: _, cache_control: __, ...rest } = part;
    const isPart = Object.values(rest).filter((value) => value !== null).length === 1;
    const kind = kindOf(part);
    return isPart && (TEXT_KINDS.includes(kind) || kind === "json") ? [textOfCell(part.json ?? textIn(part))] : [];
  });
  const isParts = Array.isArray(written) && written.length > 0 && texts.length === written.length;
  return isParts ? texts.join("") : textOfCell(written);
}
