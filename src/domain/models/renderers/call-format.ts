import type { Tokenizer } from "../../chat/tokens.ts";
import { getOrCreate } from "../../collections.ts";
import { unlessInvalid } from "../../errors.ts";
import type { CallFormat } from "../constraint.ts";
import { KEYS, NAME, QUESTION, replyCalling, TOOL, tagsIn, VALUE } from "./jinja/sample-replies.ts";
import { type Renderer, THINK_TAGS } from "./renderer.ts";
import { type ReplyOpening, replyOpening, sampledText } from "./reply-opening.ts";

/** How a chat format has a model write tool calls, and what comes before them. */
export interface CallingReply {
  readonly format: CallFormat;
  readonly opening: ReplyOpening;
}

const ARGUMENTS = { [KEYS[0]]: VALUE };
const NAME_OR_ARGUMENTS = new RegExp(`${NAME}|\\{"${KEYS[0]}": ?"${VALUE}"\\}`);

const replies = new WeakMap<Renderer, { readonly found: CallingReply | undefined }>();

/**
 * Finds how a format writes calls by rendering some as training would. Undefined if it has no place for them, or does
 * not write a call as the tool's name followed by its arguments in JSON.
 */
export function callingReply(renderer: Renderer, tokenizer: Tokenizer): CallingReply | undefined {
  /** The texts around the names and arguments of a reply with `count` calls, if the format reads those calls back. */
  function textsAround(count: number): string[] | undefined {
    const chat = [QUESTION, replyCalling(...Array(count).fill(ARGUMENTS))];
    const example = unlessInvalid(() => renderer.supervisedExample(chat, "last_assistant_message", [TOOL]));
    const tokens = example?.tokens.filter((_, i) => example.weights[i]) ?? [];
    if (renderer.parseReply(tokens).message.tool_calls?.length !== count) return undefined;
    const text = sampledText(tokenizer, tokens);
    const stops = renderer.stop.map((stop) => (typeof stop === "string" ? stop : sampledText(tokenizer, [stop])));
    const stop = stops.find((each) => text.endsWith(each));
    const texts = stop ? text.slice(0, -stop.length).split(NAME_OR_ARGUMENTS) : [];
    return texts.length === 2 * count + 1 && text.startsWith(texts[0] + NAME) ? texts : undefined;
  }

  function find(): CallingReply | undefined {
    const [start, afterName, close] = textsAround(1) ?? [];
    if (start === undefined || afterName === undefined || close === undefined) return undefined;
    const usual = replyOpening(renderer, tokenizer);
    const opening = start.startsWith(usual.lead) ? usual : { lead: "" };
    const open = start.slice(opening.lead.length);
    const [, , between, afterSecondName] = textsAround(2) ?? [];
    const [tag = ""] = tagsIn(open);
    const thinkTags = Object.values(renderer.thinkTags ?? THINK_TAGS);
    const onlyOpensCalls = open.trimStart().startsWith(tag) && !usual.lead.includes(tag) && !thinkTags.includes(tag);
    const format = {
      open,
      afterName,
      close,
      between: afterSecondName === afterName ? between : undefined,
      tag: onlyOpensCalls ? tag : undefined,
    };
    return { format, opening };
  }

  return getOrCreate(replies, renderer, () => ({ found: find() })).found;
}
