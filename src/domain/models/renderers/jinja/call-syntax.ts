import type { Message, Tool } from "../../../chat/message.ts";
import { sharedPrefixLength } from "../../../chat/tokens.ts";
import type { RawToolCall } from "../tool-calls.ts";
import { readTaggedCalls } from "../tool-tags.ts";
import { argumentSyntax } from "./call-arguments.ts";
import { matchAt } from "./literals.ts";
import { KEYS, NAME, patternOf, replyCalling, SPACE, tagsIn, VALUE } from "./sample-replies.ts";

/** How a template writes tool calls. */
export interface CallSyntax {
  /** The text with which calls start. */
  readonly marker: string;
  /** Separates the calls in a sampled reply from its text. */
  read(sampled: string, tools: readonly Tool[]): { text: string; calls: RawToolCall[] };
}

/**
 * Finds a template's syntax for tool calls. `write` gives a reply as the model would write it after its reasoning, and
 * `otherTags` are those of replies without calls. Undefined if no tag tells calls from text, or if the syntax that was
 * found does not read the samples back.
 */
export function callSyntax(
  write: (reply: Message) => string | undefined,
  otherTags: readonly string[],
): CallSyntax | undefined {
  const given = { [KEYS[0]]: VALUE, [KEYS[1]]: VALUE };
  const single = write(replyCalling(given))?.trim() ?? "";
  // The most common syntax has a reader of its own, which also allows the name to come after the arguments.
  if (readTaggedCalls(single).calls[0]?.name === NAME) return { marker: "<tool_call>", read: readTaggedCalls };
  const args = argumentSyntax(single, write(replyCalling({ [KEYS[0]]: 7 })) ?? "");
  if (!args) return undefined;

  const [opening, ending] = [single.slice(0, args.start), single.slice(args.end)];
  const tag = tagsIn(opening).find((each) => !otherTags.includes(each));
  if (!tag || !opening.includes(NAME)) return undefined;
  const start = opening.slice(0, opening.indexOf(tag) + tag.length);
  const opener = new RegExp(patternOf(start), "g");

  const double = write(replyCalling(given, given))?.trim() ?? "";
  const secondAt = double.indexOf(single.slice(args.start, args.end), args.end);
  const between = secondAt < 0 ? undefined : double.slice(args.end, secondAt);
  // A call is whole once this follows its arguments, whether or not another call does.
  const closer = patternOf(between === undefined ? ending : ending.slice(0, sharedPrefixLength(ending, between)));
  const [first, last] = [patternOf(opening), patternOf(ending)];
  const next = between === undefined ? "(?!)" : patternOf(between);

  /** Reads the calls that follow each other from `from`, and gives the offset after them. */
  const readRun = (sampled: string, from: number, tools: readonly Tool[], calls: RawToolCall[]): number => {
    let at = from;
    for (let head = matchAt(first, sampled, at); head; head = matchAt(`${SPACE}${next}`, sampled, at)) {
      const { name, id } = head.groups ?? {};
      const schema = tools.find((tool) => tool.function.name === name)?.function.parameters;
      const { json, end } = args.read(sampled, at + head[0].length, closer, schema);
      const close = matchAt(`${SPACE}${closer}`, sampled, end);
      if (!close) break;
      calls.push({ raw: sampled.slice(at, end), name, json, id: id ?? close.groups?.id });
      at = end;
    }
    const close = at > from ? matchAt(`${SPACE}${last}`, sampled, at) : null;
    if (close && !matchAt(`${SPACE}${next}`, sampled, at)) return at + close[0].length;
    // What is left is a call that is broken or cut off, up to the start of the next one.
    const broken = at + (at > from ? (matchAt(`${SPACE}${closer}`, sampled, at)?.[0].length ?? 0) : 0);
    opener.lastIndex = broken + (matchAt(`${SPACE}${opener.source}`, sampled, broken)?.[0].length ?? 0);
    const end = opener.exec(sampled)?.index ?? sampled.length;
    const raw = sampled.slice(broken, end).trim();
    if (raw) calls.push({ raw });
    return end;
  };

  const syntax: CallSyntax = {
    marker: tag.split(NAME)[0] ?? tag,
    read(sampled, tools) {
      const calls: RawToolCall[] = [];
      let text = "";
      for (let at = 0; ; ) {
        opener.lastIndex = at;
        const found = opener.exec(sampled);
        if (!found) return { text: calls.length > 0 ? (text + sampled.slice(at)).trimEnd() : sampled, calls };
        text += sampled.slice(at, found.index).trimEnd();
        at = readRun(sampled, found.index, tools, calls);
      }
    },
  };
  const [call] = syntax.read(single, []).calls;
  return call?.name === NAME && JSON.stringify(JSON.parse(call.json ?? "0")) === JSON.stringify(given)
    ? syntax
    : undefined;
}
