import { z } from "zod";
import { type Message, messageSchema } from "../../chat/message.ts";
import { isRecord } from "../../collections.ts";
import { parseIfJson } from "./exact-json.ts";
import { foldName, hasContent, isBlank, textOfCell } from "./row.ts";

type JsonFields = Readonly<Record<string, unknown>>;

/** Which of a Bedrock reply's `candidates` to read. */
export type CandidateLabel = "preferred" | "non_preferred";

/** Other names for the four roles, most of them ShareGPT's. */
const ROLE_ALIASES = new Map([
  ["developer", "system"],
  ["human", "user"],
  ["gpt", "assistant"],
  ["chatgpt", "assistant"],
  ["bot", "assistant"],
  ["model", "assistant"],
  ["function", "tool"],
  ["function_response", "tool"],
  ["tool_response", "tool"],
  ["observation", "tool"],
]);

/** The given roles and all their aliases. */
export function roleNames(...roles: string[]): string[] {
  return [...roles, ...[...ROLE_ALIASES].filter(([, role]) => roles.includes(role)).map(([alias]) => alias)];
}

/** The roles that ShareGPT and ms-swift give to a message whose whole content is the assistant's tool call. */
export const TOOL_CALL_ROLES = ["function_call", "tool_call"];

const KEY_ALIASES = new Map([
  ["from", "role"],
  ["value", "content"],
]);

/** The keys that say whether a message is trained, in OpenAI's, ms-swift's, LLaMA-Factory's and other files. */
const TRAINABLE_KEYS = ["trainable", "train", "training", "loss", "weight", "loss_weight", "loss_scale"];
const TRAINABLE_VALUES = new Map([
  ["true", true],
  ["1", true],
  ["false", false],
  ["0", false],
]);

export const TEXT_ONLY = "Only text can be trained and evaluated.";
const UNSUPPORTED_KEYS = new Map([
  ["image", TEXT_ONLY],
  ["images", TEXT_ONLY],
  ["audio", TEXT_ONLY],
  ["tools", `Move it to the row's "tools".`],
  ["functions", `Move it to the row's "tools".`],
  ["train_detail", "A message is trained whole or not at all."],
]);

/**
 * Reads a list of messages in any known dialect. Each fault starts with a path into the list, such as `[2].content`.
 * The returned messages are valid only if there are no faults.
 */
export function readMessages(
  written: readonly unknown[],
  preference: CandidateLabel,
): { messages: Message[]; faults: string[] } {
  const messages: Message[] = [];
  const faults: string[] = [];
  for (const [index, each] of written.entries()) {
    if (isPlainMessage(each)) {
      messages.push({ role: each.role, content: each.content });
      continue;
    }
    const refuse = (path: string, reason: string): void => void faults.push(`[${index}]${path}: ${reason}`);
    const fields = isRecord(each) ? withStandardKeys(each) : undefined;
    const faultsBefore = faults.length;
    const translated = fields ? toOpenAi(fields, preference, refuse) : [each];
    if (faults.length > faultsBefore) continue;
    for (const message of translated) {
      const { data, error } = messageSchema.safeParse(message);
      for (const issue of error?.issues ?? []) {
        refuse(issue.path.length > 0 ? `.${z.core.toDotPath(issue.path)}` : "", `${issue.message}.`);
      }
      if (!data) continue;
      const before = messages.at(-1);
      // ms-swift writes each call of a reply as a message of its own, after the reply's text.
      if (fields?.role !== "tool_call" || before?.role !== "assistant") messages.push(data);
      else if (differsInTrainable(data, before))
        refuse("", "this call is part of the reply before it, but only one is marked to be trained. Mark both alike.");
      else messages.splice(-1, 1, { ...before, tool_calls: [before.tool_calls ?? [], data.tool_calls ?? []].flat() });
    }
  }
  return { messages, faults };
}

/** Whether a message is only a role and a text, as most are. Such a message needs no translation and has no faults. */
function isPlainMessage(written: unknown): written is Message {
  if (!isRecord(written) || typeof written.content !== "string" || Object.keys(written).length !== 2) return false;
  return written.role === "user" || written.role === "assistant" || written.role === "system";
}

/** A tool call without a `trainable` flag inherits that of the call before it, but not that of the reply's text. */
function differsInTrainable(call: Message, reply: Message): boolean {
  if (call.trainable === undefined && reply.tool_calls) return false;
  return (call.trainable ?? true) !== (reply.trainable ?? true);
}

type ReportRowFault = (path: string, reason: string) => void;

function withStandardKeys(message: JsonFields): JsonFields {
  const fields = Object.fromEntries(
    Object.entries(message)
      .filter(([, value]) => value !== null)
      .map(([key, value]) => [KEY_ALIASES.get(foldName(key)) ?? foldName(key), value]),
  );
  return typeof fields.role === "string" ? { ...fields, role: foldName(fields.role) } : fields;
}

/** Converts a message to OpenAI's format. It may become several, if it holds a pair of turns or tool results. */
function toOpenAi(fields: JsonFields, preference: CandidateLabel, refuse: ReportRowFault): JsonFields[] {
  for (const [key, advice] of UNSUPPORTED_KEYS) {
    if (hasContent(fields[key])) refuse(`.${key}`, `this cannot be used. ${advice}`);
  }
  const trainable = trainableFlag(fields, refuse);
  if (fields.role === undefined && "human" in fields) {
    const reply = { role: "assistant", content: fields.assistant, trainable };
    return [{ role: "user", content: fields.human }, ...("assistant" in fields ? [reply] : [])];
  }
  if (typeof fields.role === "string" && TOOL_CALL_ROLES.includes(fields.role)) {
    return [{ role: "assistant", tool_calls: toToolCalls(fields.content), trainable }];
  }

  const role = ROLE_ALIASES.get(String(fields.role)) ?? fields.role;
  const written = "candidates" in fields ? candidate(fields, preference, refuse) : (fields.content ?? fields.refusal);
  const { content, calls, results } = readParts(written, role === "tool", refuse);
  // OpenAI's older files have one `function_call` in place of `tool_calls`.
  const ownCalls = [fields.tool_calls, fields.function_call].filter(hasContent).flatMap(toToolCalls);
  const message = { ...fields, role, content, tool_calls: [...ownCalls, ...calls], trainable };
  const isOnlyResults = results.length > 0 && !hasContent(content) && message.tool_calls.length === 0;
  return [...results.map((result) => ({ ...result, trainable })), ...(isOnlyResults ? [] : [message])];
}

function trainableFlag(fields: JsonFields, refuse: ReportRowFault): boolean | undefined {
  const marks = new Set<boolean>();
  for (const key of [...TRAINABLE_KEYS, "masked"].filter((each) => !isBlank(fields[each]))) {
    const text = textOfCell(fields[key]);
    const value = TRAINABLE_VALUES.get(foldName(text));
    if (value !== undefined) marks.add(key === "masked" ? !value : value);
    else refuse(`.${key}`, `it is ${text}, but a message is either trained or not. Write 1 or 0, or true or false.`);
  }
  if (marks.size > 1) refuse("", "one key marks it to be trained, and another not to be. Keep one of them.");
  return [...marks][0];
}

function candidate({ candidates }: JsonFields, preference: CandidateLabel, refuse: ReportRowFault): unknown {
  const found = [candidates]
    .flat()
    .filter(isRecord)
    .filter(({ preferenceLabel }) => foldName(String(preferenceLabel)) === preference);
  if (found.length !== 1) refuse(".candidates", 'expected one that is "preferred" and one that is "non-preferred".');
  return found[0]?.content;
}

/** A message's content, and the tool calls and results that some dialects nest in it, all in OpenAI's format. */
interface ParsedContent {
  readonly content: unknown;
  readonly calls: unknown[];
  readonly results: JsonFields[];
}

/**
 * Reads the content parts of an OpenAI, Anthropic, Bedrock or LLaMA-Factory message. A malformed part of a known kind
 * is passed on, so that the message schema reports it.
 */
function readParts(written: unknown, isToolResult: boolean, refuse: ReportRowFault): ParsedContent {
  const [parts, calls, results]: [unknown[], unknown[], JsonFields[]] = [[], [], []];
  if (isToolResult) return { content: resultText(written, ".content", refuse), calls, results };
  if (!Array.isArray(written)) return { content: written, calls, results };

  for (const [index, each] of written.entries()) {
    const part: JsonFields = isRecord(each) ? each : { text: each };
    const path = `.content[${index}]`;
    const kind = kindOf(part);
    const inner = isRecord(part[kind]) ? part[kind] : part;
    const id = inner.toolUseId ?? inner.tool_use_id ?? inner.id;
    if (TEXT_KINDS.includes(kind)) parts.push({ type: "text", text: textIn(part) });
    else if (kind === "thinking" || kind === "reasoning" || kind === "reasoningContent") {
      const thinking = isRecord(inner.reasoningText) ? inner.reasoningText.text : (part[kind] ?? textIn(part));
      parts.push({ type: "thinking", thinking });
    } else if (kind === "tool_call") calls.push(...toToolCalls(part.value ?? inner));
    else if (kind === "tool_use" || kind === "toolUse") {
      calls.push({ id, function: { name: inner.name, arguments: inner.input } });
    } else if (kind === "tool_result" || kind === "toolResult") {
      results.push({ role: "tool", tool_call_id: id, content: resultText(inner.content ?? "", path, refuse) });
    } else refuse(path, notText(kind));
  }
  return { content: parts, calls, results };
}

/** Converts tool calls, possibly JSON text, to OpenAI's format. Bad input is left for the schema to refuse. */
function toToolCalls(written: unknown): unknown[] {
  return [parseIfJson(written)]
    .flat()
    .map((call) => (isRecord(call) && !("function" in call) ? { id: call.id, function: call } : call));
}

const TEXT_KINDS = ["text", "input_text", "output_text", "refusal"];
const MEDIA_KIND = /^(input_)?(image|audio|video|document|file)(_url)?$/;

/** Bedrock's content parts have no `type`. Their only key says what kind they are. */
function kindOf(part: JsonFields): string {
  return String(part.type ?? Object.keys(part).find((key) => part[key] !== null));
}

function textIn(part: JsonFields): unknown {
  return part.text ?? part.value ?? part.refusal;
}

function notText(kind: string): string {
  return `a part of the kind "${kind}" cannot be used. Only text, reasoning and tool calls can, so remove it.`;
}

/** Converts a tool result to the text that the model reads. A result may be a list of content parts or any JSON. */
function resultText(written: unknown, path: string, refuse: ReportRowFault): unknown {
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
