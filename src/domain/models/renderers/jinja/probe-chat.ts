import { type Message, type Tool, type ToolCall, textOf, thinkingOf, withThinking } from "../../../chat/message.ts";

interface ProbePart {
  readonly marker: string;
  readonly name: string;
  /** The index of the part's message, or -1 for a tool declaration. */
  readonly index: number;
}

/** A copy of a chat with a unique marker in place of each part, which reveals the parts that a template drops. */
export interface ProbeChat {
  readonly messages: readonly Message[];
  readonly tools: readonly Tool[];
  /** The parts that must appear in the rendered text. */
  readonly parts: readonly ProbePart[];
}

/**
 * Replaces each part of a chat with a marker. The chat keeps its structure, because a template may drop a part by
 * position, such as a mid-chat system message or a second tool call. Only the reasoning of the message at
 * `reasoningIndex` is required, because templates drop earlier reasoning on purpose.
 */
export function probeChat(messages: readonly Message[], tools: readonly Tool[], reasoningIndex = -1): ProbeChat {
  const parts: ProbePart[] = [];
  const ids = new Map<string, string>();
  let count = 0;

  /** Creates a marker of nine letters and digits, because Mistral's template requires that form of a call id. */
  function mark(name?: string, index = -1): string {
    const marker = `q${String(count++).padStart(7, "0")}z`;
    if (name) parts.push({ marker, name, index });
    return marker;
  }

  function markCall({ id, function: called }: ToolCall, part: string, index: number): ToolCall {
    const name = mark(part, index);
    // Kimi's template names the function only through the id.
    if (id) ids.set(id, id.includes(called.name) ? name : mark());
    const where = `the arguments of ${part}`;
    const json = /^\s*\{\s*\}\s*$/.test(called.arguments)
      ? "{}"
      : JSON.stringify({ [mark(where, index)]: mark(where, index) });
    return { type: "function", ...(id ? { id: ids.get(id) } : {}), function: { name, arguments: json } };
  }

  function markMessage(message: Message, index: number): Message {
    const { role, name, tool_call_id, tool_calls = [] } = message;
    const where = `messages[${index}]`;
    const reasoning = index === reasoningIndex ? `the reasoning of ${where}` : undefined;
    const said = {
      system: "the system message",
      user: "the text of",
      assistant: "the text of",
      tool: "the tool result",
    };
    const pieces = role === "assistant" ? textOf(message).split(/(<\/?think>)/) : [textOf(message)];
    const text = pieces.map((piece, i) => {
      if (i % 2 === 1) return piece;
      return piece.trim() && mark(pieces[i + 1] === "</think>" ? reasoning : `${said[role]} ${where}`, index);
    });
    return {
      role,
      content: withThinking(thinkingOf(message).trim() && mark(reasoning, index), text.join("")),
      tool_calls: tool_calls.map((call, i) => markCall(call, `the tool call ${where}.tool_calls[${i}]`, index)),
      ...(name ? { name: mark() } : {}),
      ...(tool_call_id ? { tool_call_id: ids.get(tool_call_id) ?? mark() } : {}),
    };
  }

  function markTool(): Tool {
    const part = "the tool declarations";
    const parameters = { type: "object", properties: { [mark(part)]: { type: "string", description: mark() } } };
    return { type: "function", function: { name: mark(part), description: mark(part), parameters } };
  }

  return { tools: tools.map(markTool), messages: messages.map(markMessage), parts };
}

/** Names the first part whose marker is missing from `written`, or from its message's entry in `messageTexts`. */
export function missingPart(
  { parts }: ProbeChat,
  written: string,
  messageTexts: readonly (string | undefined)[] = [],
): string | undefined {
  const found = new Set(written.match(/q\d{7}z/g));
  return parts.find(({ marker, index }) => !(messageTexts[index]?.includes(marker) ?? found.has(marker)))?.name;
}
