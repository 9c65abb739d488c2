/**
 * Generates a Jinja template that produces the same text as a renderer. A chat is a sequence of segments, such as a
 * user's text or a tool call's name, and a chat format is the text between each pair of segments. Those texts are
 * extracted from sample chats that the renderer renders, so the template cannot drift from the renderer.
 */

import { type Message, type Tool, textOf, thinkingOf, withThinking } from "../../chat/message.ts";
import { dumps } from "../../models/renderers/python.ts";
import { jinjaText } from "./jinja-text.ts";

export interface SampleChat {
  readonly messages: readonly Message[];
  readonly tools?: readonly Tool[];
  /** Whether the chat ends with its last message, rather than with the header that prompts a reply. */
  readonly finished?: boolean;
}

/** Returns a chat's text as the renderer writes it, or undefined if the renderer rejects the chat. */
export type RenderSampleChat = (chat: SampleChat) => string | undefined;

/** The text of every segment in the sample chats, chosen to be easy to find in the rendered text. */
export const PLACEHOLDER = "Zqzq";
const CALL = { type: "function", function: { name: PLACEHOLDER, arguments: dumps({ [PLACEHOLDER]: 1 }) } } as const;
const TOOL: Tool = { type: "function", function: { name: PLACEHOLDER, description: PLACEHOLDER, parameters: {} } };

const SYSTEM: Message = { role: "system", content: PLACEHOLDER };
const USER: Message = { role: "user", content: PLACEHOLDER };
const REPLY: Message = { role: "assistant", content: PLACEHOLDER };
const REASONED: Message = { role: "assistant", content: withThinking(PLACEHOLDER, PLACEHOLDER) };
const TOOL_MESSAGES: readonly Message[] = [
  { role: "assistant", content: "", tool_calls: [CALL] },
  { role: "assistant", content: withThinking(PLACEHOLDER, ""), tool_calls: [CALL] },
  { role: "assistant", content: PLACEHOLDER, tool_calls: [CALL, CALL] },
  { role: "tool", content: PLACEHOLDER },
];

/** The generated template raises an exception for a chat with a pair of segments that no sample chat covered. */
export function rendererTemplate(name: string, write: RenderSampleChat, withTools: boolean): string {
  const keepsReasoning = write({ messages: [USER, REASONED, USER] })?.split(PLACEHOLDER).length === 5;
  const trims = !write({ messages: [{ ...USER, content: `${PLACEHOLDER} ` }] })?.includes(`${PLACEHOLDER} `);

  const between = new Map<string, string | undefined>();
  for (const chat of sampleChats(withTools)) {
    for (const [pair, text] of textsBetween(segmentsOf(chat, keepsReasoning), write(chat))) {
      // If samples disagree on the text between a pair, it depends on more than that pair and is left out of the table.
      between.set(pair, between.has(pair) && between.get(pair) !== text ? undefined : text);
    }
  }
  const table = [...between].flatMap(([pair, text]) => (text === undefined ? [] : `  "${pair}": ${jinjaText(text)}`));

  return `{%- set between = {
${table.sort().join(",\n")}
} %}
{%- set at = namespace(part="start", place="") %}
{%- macro put(part, text) %}
  {%- set pair = at.part + " > " + at.place + part %}
  {%- if pair not in between %}
    {{- raise_exception("This template of tunesmith's ${name} format cannot write the chat, at: " + pair) }}
  {%- endif %}
  {{- between[pair] + text }}
  {%- set at.part = part %}
  {%- set at.place = "and " %}
{%- endmacro %}
{%- set opens = 1 if messages[0].role == "system" else 0 %}
{%- for message in messages %}
  {%- if loop.index0 == opens %}
    {%- for tool in tools or [] %}
      {%- set at.place = "" %}
      {{- put("declaration", tool | tojson) }}
    {%- endfor %}
  {%- endif %}
  {%- set is_last = loop.last and message.role == "assistant" and not add_generation_prompt %}
  {%- set at.place = "last " if is_last else "" %}
  {%- set text = message.content if message.content is string else (message.content or []) | map(attribute="text") | join %}
  {%- if message.reasoning_content${keepsReasoning ? "" : " and is_last"} %}
    {{- put("reasoning", message.reasoning_content) }}
  {%- endif %}
  {%- if text or not message.tool_calls %}
    {{- put(message.role, text${trims ? " | trim" : ""}) }}
  {%- endif %}
  {%- for call in message.tool_calls or [] %}
    {%- set given = call.function.arguments %}
    {{- put("name", call.function.name) }}
    {{- put("arguments", given if given is string else given | tojson) }}
  {%- endfor %}
{%- endfor %}
{%- set at.place = "" %}
{{- put("prompt" if add_generation_prompt else "end", "") }}`;
}

/** Sample chats that cover each kind of message after each other kind, and each way to open a chat. */
function sampleChats(withTools: boolean): SampleChat[] {
  const kinds = [SYSTEM, USER, REPLY, REASONED, ...(withTools ? TOOL_MESSAGES : [])];
  const declared = withTools ? [[], [TOOL], [TOOL, TOOL]] : [[]];
  const openings = [[USER], [SYSTEM, USER], [REPLY, USER], [SYSTEM, REPLY, USER]];
  const chats: SampleChat[] = [
    ...declared.flatMap((tools) => openings.map((messages) => ({ messages, tools }))),
    ...kinds.flatMap((first) => kinds.map((second) => ({ messages: [USER, first, second] }))),
  ];
  return chats.flatMap((chat) => [chat, { ...chat, finished: true }]);
}

interface ChatSegment {
  readonly kind: string;
  /** "last " marks the first segment of a chat's final reply, and "and " marks a later segment of any message. */
  readonly place: "" | "last " | "and ";
  readonly text: string;
}

/** Splits a chat into segments, in the same order and with the same names as the generated template uses. */
function segmentsOf({ messages, tools = [], finished }: SampleChat, keepsReasoning: boolean): ChatSegment[] {
  const byMessage = messages.map((message, index) => {
    const isLast = finished && index === messages.length - 1 && message.role === "assistant";
    const segments = [
      { kind: "reasoning", text: keepsReasoning || isLast ? thinkingOf(message) : "" },
      { kind: message.role, text: textOf(message) },
      ...(message.tool_calls ?? []).flatMap(({ function: call }) => [
        { kind: "name", text: call.name },
        { kind: "arguments", text: call.arguments },
      ]),
    ].filter(({ text }) => text !== "");
    return segments.map((segment, i): ChatSegment => ({ ...segment, place: i > 0 ? "and " : isLast ? "last " : "" }));
  });
  const declarations = tools.map((tool): ChatSegment => ({ kind: "declaration", place: "", text: dumps(tool) }));
  const ending: ChatSegment = { kind: finished ? "end" : "prompt", place: "", text: "" };
  return [...byMessage.toSpliced(messages[0]?.role === "system" ? 1 : 0, 0, declarations).flat(), ending];
}

/** Extracts the text between each pair of segments. Returns nothing unless each segment appears once, in order. */
function textsBetween(segments: readonly ChatSegment[], written: string | undefined): [pair: string, text: string][] {
  if (written === undefined) return [];
  const found: [string, string][] = [];
  let [from, previous] = [0, "start"];
  for (const { kind, place, text } of segments) {
    const start = text === "" ? written.length : written.indexOf(text, from);
    if (start < 0 || written.slice(from, start).includes(PLACEHOLDER)) return [];
    found.push([`${previous} > ${place}${kind}`, written.slice(from, start)]);
    [from, previous] = [start + text.length, kind];
  }
  return found;
}
