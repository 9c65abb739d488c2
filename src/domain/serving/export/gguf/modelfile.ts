/** Writes a Modelfile. Ollama does not run a GGUF file's Jinja template, and needs one in Go's template language. */

import type { Message } from "../../../chat/message.ts";
import { definedEntries } from "../../../collections.ts";
import { cannotExportGguf } from "../../../models/export.ts";
import { PLACEHOLDER, type RenderSampleChat } from "../renderer-template.ts";

interface ModelfileSettings {
  readonly write: RenderSampleChat;
  readonly systemPrompt: string | undefined;
  readonly stops: readonly string[];
  readonly parameters: Readonly<Record<string, number | undefined>>;
}

/** A Modelfile has no escapes, and its parser drops characters that are not printable. */
const QUOTABLE = /^(?!.*""")[\p{L}\p{M}\p{N}\p{P}\p{S} \n]+$/su;

/** Returns the lines that follow FROM. */
export function modelfileSettings({ write, systemPrompt, stops, parameters }: ModelfileSettings): string {
  const lines = [
    `TEMPLATE """${goTemplate(write, systemPrompt)}"""`,
    // The template has the prompt too, for one that cannot be quoted.
    ...(systemPrompt && QUOTABLE.test(systemPrompt) ? [`SYSTEM """${systemPrompt}"""`] : []),
    ...stops.map((stop) => `PARAMETER stop ${/["\n]/.test(stop) ? `"""${stop}"""` : `"${stop}"`}`),
    // Ollama's default penalty changes even greedy replies, and no evaluation applied one.
    ...definedEntries({ ...parameters, repeat_penalty: 1 }).map(([name, value]) => `PARAMETER ${name} ${value}`),
  ];
  return `${lines.join("\n")}\n`;
}

const says = (role: Message["role"], content = PLACEHOLDER): Message => ({ role, content });
const TURNS = [says("user"), says("assistant"), says("user")];
const SYSTEM_PLACEHOLDER = "Xqxq";

/** The template writes each message's content, and around it the texts that the renderer writes in sample chats. */
function goTemplate(write: RenderSampleChat, systemPrompt: string | undefined): string {
  const textsAround = (...messages: Message[]): string[] => write({ messages })?.split(PLACEHOLDER) ?? [];
  const [opening, beforeReply, afterReply, barePrompt] = textsAround(...TURNS);
  if (barePrompt === undefined) throw cannotExportGguf("its chat format cannot hold two turns");
  const system = says("system", SYSTEM_PLACEHOLDER);
  // A system prompt can do more than be written out. In SmolLM3, "/no_think" changes the opening and the prompt.
  const [defaultOpening, prompt = barePrompt] = systemPrompt
    ? textsAround(says("system", systemPrompt), says("user"))
    : [];
  const withSystem = (text = ""): string => text.split(SYSTEM_PLACEHOLDER).map(goText).join("{{ $system }}");
  const firstTurn = `{{ if eq $system $default }}${goText(defaultOpening)}{{ else }}${withSystem(textsAround(system, says("user"))[0])}{{ end }}`;

  // Most formats have the system prompt in the first user message or before it, but Mistral has it in the last.
  const laterTurn = textsAround(system, ...TURNS)[2];
  const comesLast = laterTurn?.includes(SYSTEM_PLACEHOLDER);
  const hasSystem = comesLast ? "and $system (eq (len (slice $.Messages $i)) 1)" : "and $system $first";
  return `{{- $default := ${goLiteral(systemPrompt)} }}{{ $system := $default }}{{ $first := true }}{{ $role := "" }}
{{- range $i, $_ := .Messages }}
  {{- $role = .Role }}
  {{- if eq .Role "system" }}{{ $system = .Content }}
  {{- else }}
    {{- if eq .Role "assistant" }}${goText(beforeReply)}
    {{- else if ${hasSystem} }}${comesLast ? `{{ if $first }}${firstTurn}{{ else }}${withSystem(laterTurn)}{{ end }}` : firstTurn}
    {{- else if $first }}${goText(opening)}
    {{- else }}${goText(afterReply)}
    {{- end }}
    {{- .Content }}{{ $first = false }}
  {{- end }}
{{- end }}
{{- if ne $role "assistant" }}${goText(prompt)}{{ end }}`;
}

function goText(text: string | undefined): string {
  return `{{ ${goLiteral(text)} }}`;
}

/** A string literal of Go, in printable ASCII and with no quotation mark inside. */
function goLiteral(text = ""): string {
  const escaped = text.replace(/[^ -~]|["\\]/gu, (character) => {
    const code = (character.codePointAt(0) ?? 0).toString(16);
    if (character === "\n") return "\\n";
    return code.length > 4 ? `\\U${code.padStart(8, "0")}` : `\\u${code.padStart(4, "0")}`;
  });
  return `"${escaped}"`;
}
