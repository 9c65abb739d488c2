/**
 * Writes a Jinja template that gives what a renderer gives. A chat is a row of parts, such as a user's text or a call's
 * name, and a format is the text that it puts between each two. Those texts are read off sample chats that the renderer
 * writes, so the template cannot drift from it.
 */

import { type Message, type Tool, textOf, thinkingOf, withThinking } from "../../chat/message.ts";
import { dumps } from "../../models/renderers/python.ts";
import { jinjaText } from "./jinja-text.ts";

export interface SampleChat {
  readonly messages: readonly Message[];
  readonly tools?: readonly Tool[];
  /** It ends with its last message, and not with the header of a reply. */
  readonly finished?: boolean;
}

/** A chat as the renderer writes it, or undefined if it refuses. */
export type WriteSample = (chat: SampleChat) => string | undefined;

/** Stands for each part's text. */
const MARK = "Zqzq";
const CALL = { type: "function", function: { name: MARK, arguments: dumps({ [MARK]: 1 }) } } as const;
const TOOL: Tool = { type: "function", function: { name: MARK, description: MARK, parameters: {} } };

const SYSTEM: Message = { role: "system", content: MARK };
const USER: Message = { role: "user", content: MARK };
const REPLY: Message = { role: "assistant", content: MARK };
const REASONED: Message = { role: "assistant", content: withThinking(MARK, MARK) };
const TOOL_MESSAGES: readonly Message[] = [
  { role: "assistant", content: "", tool_calls: [CALL] },
  { role: "assistant", content: withThinking(MARK, ""), tool_calls: [CALL] },
  { role: "assistant", content: MARK, tool_calls: [CALL, CALL] },
  { role: "tool", content: MARK },
];

/** A chat that needs a text which no sample gave is refused by the template. */
export function rendererTemplate(name: string, write: WriteSample, withTools: boolean): string {
  const keepsReasoning = write({ messages: [USER, REASONED, USER] })?.split(MARK).length === 5;
  const trims = !write({ messages: [{ ...USER, content: `${MARK} ` }] })?.includes(`${MARK} `);

  const between = new Map<string, string | undefined>();
  for (const chat of samples(withTools)) {
    for (const [pair, text] of textsBetween(partsOf(chat, keepsReasoning), write(chat))) {
      // A text that depends on more than its two neighbours cannot be put in the table.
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

/** Each kind of message after each other kind, and each way to open a chat. */
function samples(withTools: boolean): SampleChat[] {
  const kinds = [SYSTEM, USER, REPLY, REASONED, ...(withTools ? TOOL_MESSAGES : [])];
  const declared = withTools ? [[], [TOOL], [TOOL, TOOL]] : [[]];
  const openings = [[USER], [SYSTEM, USER], [REPLY, USER], [SYSTEM, REPLY, USER]];
  const chats: SampleChat[] = [
    ...declared.flatMap((tools) => openings.map((messages) => ({ messages, tools }))),
    ...kinds.flatMap((first) => kinds.map((second) => ({ messages: [USER, first, second] }))),
  ];
  return chats.flatMap((chat) => [chat, { ...chat, finished: true }]);
}

interface Part {
  readonly kind: string;
  /** "last " opens the reply that finishes a chat, and "and " follows another part of the same message. */
  readonly place: "" | "last " | "and ";
  readonly text: string;
}

/** In the order, and by the names, that the template gives them. */
function partsOf({ messages, tools = [], finished }: SampleChat, keepsReasoning: boolean): Part[] {
  const byMessage = messages.map((message, index) => {
    const isLast = finished && index === messages.length - 1 && message.role === "assistant";
    const parts = [
      { kind: "reasoning", text: keepsReasoning || isLast ? thinkingOf(message) : "" },
      { kind: message.role, text: textOf(message) },
      ...(message.tool_calls ?? []).flatMap(({ function: call }) => [
        { kind: "name", text: call.name },
        { kind: "arguments", text: call.arguments },
      ]),
    ].filter(({ text }) => text !== "");
    return parts.map((part, i): Part => ({ ...part, place: i > 0 ? "and " : isLast ? "last " : "" }));
  });
  const declarations = tools.map((tool): Part => ({ kind: "declaration", place: "", text: dumps(tool) }));
  const ending: Part = { kind: finished ? "end" : "prompt", place: "", text: "" };
  return [...byMessage.toSpliced(messages[0]?.role === "system" ? 1 : 0, 0, declarations).flat(), ending];
}

/** None, unless the chat as written has each part once, in order. */
function textsBetween(parts: readonly Part[], written: string | undefined): [pair: string, text: string][] {
  if (written === undefined) return [];
  const found: [string, string][] = [];
  let [from, previous] = [0, "start"];
  for (const { kind, place, text } of parts) {
    const start = text === "" ? written.length : written.indexOf(text, from);
    if (start < 0 || written.slice(from, start).includes(MARK)) return [];
    found.push([`${previous} > ${place}${kind}`, written.slice(from, start)]);
    [from, previous] = [start + text.length, kind];
  }
  return found;
}
