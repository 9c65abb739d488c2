import { z } from "zod";
import { type Message, messageSchema } from "../../chat/message.ts";
import { isRecord } from "../../collections.ts";
import { callsIn, readParts } from "./content-parts.ts";
import { foldName, holdsSomething, isBlank, textOfCell } from "./row.ts";

type Fields = Readonly<Record<string, unknown>>;

/** Which of a Bedrock reply's `candidates` to read. */
export type Preference = "preferred" | "non_preferred";

/** Other names for the four roles, most of them ShareGPT's. */
const ROLES = new Map([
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
const KEYS = new Map([
  ["from", "role"],
  ["value", "content"],
]);

/** The keys that say whether a message is trained, in OpenAI's, ms-swift's, LLaMA-Factory's and other files. */
const MARKS = ["trainable", "train", "training", "loss", "weight", "loss_weight", "loss_scale"];
const MARK_VALUES = new Map([
  ["true", true],
  ["1", true],
  ["false", false],
  ["0", false],
]);

const MEDIA = "Only text can be trained and evaluated.";
const UNSUPPORTED_KEYS = new Map([
  ["image", MEDIA],
  ["images", MEDIA],
  ["audio", MEDIA],
  ["tools", `Move it to the row's "tools".`],
  ["functions", `Move it to the row's "tools".`],
  ["train_detail", "A message is trained whole or not at all."],
]);

/**
 * Reads a list of messages in any of the known dialects. Each fault begins with the place in the list, as in
 * `[2].content`, and the messages are of use only if there is none.
 */
export function readMessages(
  written: readonly unknown[],
  preference: Preference,
): { messages: Message[]; faults: string[] } {
  const messages: Message[] = [];
  const faults: string[] = [];
  for (const [index, each] of written.entries()) {
    const refuse = (path: string, reason: string): void => void faults.push(`[${index}]${path}: ${reason}`);
    const fields = isRecord(each) ? renamed(each) : undefined;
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
      else if (isMarkedApart(data, before))
        refuse("", "this call is part of the reply before it, but only one is marked to be trained. Mark both alike.");
      else messages.splice(-1, 1, { ...before, tool_calls: [before.tool_calls ?? [], data.tool_calls ?? []].flat() });
    }
  }
  return { messages, faults };
}

/** An unmarked call follows the mark of the call before it, but not that of the reply's text. */
function isMarkedApart(call: Message, reply: Message): boolean {
  if (call.trainable === undefined && reply.tool_calls) return false;
  return (call.trainable ?? true) !== (reply.trainable ?? true);
}

type Refuse = (path: string, reason: string) => void;

function renamed(message: Fields): Fields {
  const fields = Object.fromEntries(
    Object.entries(message)
      .filter(([, value]) => value !== null)
      .map(([key, value]) => [KEYS.get(foldName(key)) ?? foldName(key), value]),
  );
  return typeof fields.role === "string" ? { ...fields, role: foldName(fields.role) } : fields;
}

/** One written message can be several: a pair of turns, or a user's turn that holds tool results. */
function toOpenAi(fields: Fields, preference: Preference, refuse: Refuse): Fields[] {
  for (const [key, advice] of UNSUPPORTED_KEYS) {
    if (holdsSomething(fields[key])) refuse(`.${key}`, `this cannot be used. ${advice}`);
  }
  const trainable = markOf(fields, refuse);
  if (fields.role === undefined && "human" in fields) {
    const reply = { role: "assistant", content: fields.assistant, trainable };
    return [{ role: "user", content: fields.human }, ...("assistant" in fields ? [reply] : [])];
  }
  if (fields.role === "function_call" || fields.role === "tool_call") {
    return [{ role: "assistant", tool_calls: callsIn(fields.content), trainable }];
  }

  const role = ROLES.get(String(fields.role)) ?? fields.role;
  const written = "candidates" in fields ? candidate(fields, preference, refuse) : (fields.content ?? fields.refusal);
  const { content, calls, results } = readParts(written, role === "tool", refuse);
  // OpenAI's older files have one `function_call` in place of `tool_calls`.
  const ownCalls = [fields.tool_calls, fields.function_call].filter(holdsSomething).flatMap(callsIn);
  const message = { ...fields, role, content, tool_calls: [...ownCalls, ...calls], trainable };
  const isOnlyResults = results.length > 0 && !holdsSomething(content) && message.tool_calls.length === 0;
  return [...results.map((result) => ({ ...result, trainable })), ...(isOnlyResults ? [] : [message])];
}

function markOf(fields: Fields, refuse: Refuse): boolean | undefined {
  const marks = new Set<boolean>();
  for (const key of [...MARKS, "masked"].filter((each) => !isBlank(fields[each]))) {
    const text = textOfCell(fields[key]);
    const value = MARK_VALUES.get(foldName(text));
    if (value !== undefined) marks.add(key === "masked" ? !value : value);
    else refuse(`.${key}`, `it is ${text}, but a message is either trained or not. Write 1 or 0, or true or false.`);
  }
  if (marks.size > 1) refuse("", "one key marks it to be trained, and another not to be. Keep one of them.");
  return [...marks][0];
}

function candidate({ candidates }: Fields, preference: Preference, refuse: Refuse): unknown {
  const found = [candidates]
    .flat()
    .filter(isRecord)
    .filter(({ preferenceLabel }) => foldName(String(preferenceLabel)) === preference);
  if (found.length !== 1) refuse(".candidates", 'expected one that is "preferred" and one that is "non-preferred".');
  return found[0]?.content;
}
