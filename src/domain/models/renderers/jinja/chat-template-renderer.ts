import type { Message, Tool } from "../../../chat/message.ts";
import { sharedPrefixLength, spellingPattern, type Tokenizer, type Tokens } from "../../../chat/tokens.ts";
import { unlessInvalid } from "../../../errors.ts";
import type { ModelProfile } from "../../model-profile.ts";
import { splitThinking } from "../reasoning.ts";
import type { ParsedReply, Renderer, ThinkTags, TokenizedExample } from "../renderer.ts";
import { checkRoles, THINK_TAGS, UnsupportedChatError } from "../renderer.ts";
import { type ReadSampledText, sampledTextReader } from "../sampled-text.ts";
import { type TrainOn, trainedMessages } from "../train-on.ts";
import { type ApplyChatTemplate, type ChatTemplateOptions, compileChatTemplate } from "./chat-template.ts";
import { missingPart, type ProbeChat, probeChat } from "./probe-chat.ts";
import { type ReplyParser, replyParser, thinkTagsOf } from "./reply-parser.ts";
import { QUESTION } from "./sample-replies.ts";
import type { TemplateVariables } from "./template-switches.ts";
import { textEncoder } from "./text-encoder.ts";
import { type TurnEnds, turnEnds } from "./turn-ends.ts";

/** A Unicode noncharacter that replaces a message's body. No real body starts or ends with it. */
const PLACEHOLDER = "\uFDD1";

/** The number of final characters of a prompt that can hold an empty think block. */
const PROMPT_TAIL = 100;

/** Limits on the cache of validated chat shapes: the number of entries, and the length of a key. */
const SHAPE_CACHE_LIMITS = { count: 1000, length: 10_000 };

/** A chat, with the text that the template rendered for it. */
interface RenderedChat extends ChatTemplateOptions {
  readonly messages: readonly Message[];
  readonly text: string;
}

interface RenderedExample {
  readonly history: RenderedChat;
  /** The text of the final reply, or an empty string if the chat does not end with a reply. */
  readonly reply: string;
}

type TextRange = readonly [start: number, end: number];

/**
 * Renders chats with the model's own Jinja template. A template returns only text, so a message is located by rendering
 * the chat again with a placeholder and comparing. A message's content therefore cannot shift the loss mask.
 */
export class ChatTemplateRenderer implements Renderer {
  readonly stop: Tokens;
  readonly thinkTags: ThinkTags;
  readonly markers: readonly string[];
  private readonly tokenizer: Tokenizer;
  private readonly write: ApplyChatTemplate;
  private readonly encode: ReturnType<typeof textEncoder>;
  private readonly stopToken: RegExp;
  /** Matches a stop token, or the token that ends a reply in mid-chat. */
  private readonly turnEnd: RegExp;
  /** Matches those, or the token that ends the text of a message. */
  private readonly textEnd: RegExp;
  private readonly omittedStop: TurnEnds["omitted"];
  private readonly parser: ReplyParser;
  private readonly readSampled: ReadSampledText;
  /** What the template writes between the generation prompt and a reply's text, such as Mistral's space. */
  private readonly replyLead: string;
  private readonly checkedShapes = new Set<string>();

  constructor(model: ModelProfile, date: string, variables: TemplateVariables) {
    this.tokenizer = model.tokenizer;
    this.write = compileChatTemplate(model, date, variables);
    this.encode = textEncoder(model.tokenizer);

    const prompt = this.write([QUESTION], { prompt: true });
    const answered = this.write([QUESTION, { role: "assistant", content: PLACEHOLDER }], { prompt: false });
    const [opening = ""] = answered.split(PLACEHOLDER);
    this.replyLead = opening.startsWith(prompt) ? opening.slice(prompt.length) : "";

    const { stop, midChat, text = midChat, omitted } = turnEnds(this.write, model);
    const patternOf = (ids: Tokens): RegExp => spellingPattern(ids.map((id) => this.tokenizer.decode([id])));
    this.stop = stop;
    this.stopToken = patternOf(stop);
    this.turnEnd = patternOf([...stop, midChat]);
    this.textEnd = omitted ? patternOf([]) : patternOf([...stop, midChat, text]);
    this.omittedStop = omitted;

    this.thinkTags = thinkTagsOf(this.write);
    this.parser = replyParser(
      (reply, tools) =>
        unlessInvalid(() => this.renderExample([QUESTION, reply], tools).reply.split(this.stopToken)[0]),
      this.thinkTags,
    );
    this.markers = this.parser.markers;
    this.readSampled = sampledTextReader(model.tokenizer, Object.values(THINK_TAGS));
  }

  generationPrompt(messages: readonly Message[], tools?: readonly Tool[]): Tokens {
    checkRoles(messages);
    const text = this.write(messages, { prompt: true, tools });
    const marked = probeChat(messages, tools ?? []);
    this.requireAllParts(["prompt", marked.tools.length, marked.messages], () =>
      missingPart(marked, this.write(marked.messages, { prompt: true, tools: marked.tools })),
    );
    return this.encode(text).tokens;
  }

  supervisedExample(messages: readonly Message[], trainOn: TrainOn, tools?: readonly Tool[]): TokenizedExample {
    checkRoles(messages);
    const trained = trainedMessages(messages, trainOn);
    const example = this.renderExample(messages, tools);
    const marked = probeChat(messages, tools ?? [], messages.length - 1);
    this.requireAllParts([trained, marked.tools.length, marked.messages], () => this.missingInExample(marked, trained));

    const { tokens, tokenAt } = this.encode(example.history.text, example.reply);
    const trainsAll = trainOn === "all_tokens";
    const weights = tokens.map((_, i): number => (trainsAll && i > 0 ? 1 : 0));
    const firstSpan = trained.indexOf(!trainsAll);
    for (const [index, { role }] of messages.entries()) {
      // If a template joins replies and tool results into one turn, the first reply's span also covers the others.
      const mayBeJoined = (role === "assistant" || role === "tool") && messages[index - 1]?.role !== "user";
      const mayBeCovered = mayBeJoined && firstSpan >= 0 && index > firstSpan;
      if (trained[index] === trainsAll && !mayBeCovered) continue;
      const [start, end] = this.spanOf(example, index);
      weights.fill(trained[index] ? 1 : 0, tokenAt(start), tokenAt(end));
    }
    return { tokens, weights };
  }

  parseReply(tokens: Tokens, tools: readonly Tool[] = []): ParsedReply {
    const end = tokens.findIndex((token) => this.stop.includes(token));
    const body = end < 0 ? tokens : tokens.slice(0, end);
    const parsed = this.readSampled(body, (text) => this.parser.parse(text, end >= 0, tools));
    return { ...parsed, ending: end < 0 ? "malformed" : "stop_sequence" };
  }

  /** Throws if the template silently drops part of the chat. Each shape of chat is checked only once. */
  private requireAllParts(shape: unknown, findMissing: () => string | undefined): void {
    const key = JSON.stringify(shape);
    if (this.checkedShapes.has(key)) return;
    const missing = findMissing();
    if (missing) throw new UnsupportedChatError(`The model's chat template has no place for ${missing}.`);
    if (this.checkedShapes.size >= SHAPE_CACHE_LIMITS.count) this.checkedShapes.clear();
    if (key.length <= SHAPE_CACHE_LIMITS.length) this.checkedShapes.add(key);
  }

  /**
   * Names a part that the example lacks. A part of a trained reply also counts as missing if it comes after the reply's
   * stop token, because sampling never gets there.
   */
  private missingInExample(marked: ProbeChat, trained: readonly boolean[]): string | undefined {
    const example = this.renderExample(marked.messages, marked.tools);
    const text = example.history.text + example.reply;
    const replies = marked.messages.map(({ role }, index) =>
      role === "assistant" && trained[index] ? text.slice(...this.spanOf(example, index)) : undefined,
    );
    return missingPart(marked, text, replies);
  }

  /**
   * Renders an example as the generation prompt followed by the last reply, which matches sampling. The template's text
   * for the whole chat can differ: Mistral's template drops the system message once a reply follows it.
   */
  private renderExample(messages: readonly Message[], tools?: readonly Tool[]): RenderedExample {
    const whole = this.renderChat(messages, { prompt: false, tools });
    if (messages.length < 2 || messages.at(-1)?.role !== "assistant") return { history: whole, reply: "" };
    const history = this.renderChat(messages.slice(0, -1), { prompt: true, tools });
    const stop = this.omittedStop?.[messages.at(-1)?.tool_calls?.length ? "afterCalls" : "afterText"];
    return {
      history,
      reply: this.lastReply(whole, history.text) + this.tokenizer.decode(stop === undefined ? [] : [stop]),
    };
  }

  private renderChat(messages: readonly Message[], options: ChatTemplateOptions): RenderedChat {
    return { prompt: options.prompt, tools: options.tools, messages, text: this.write(messages, options) };
  }

  private lastReply(whole: RenderedChat, prompt: string): string {
    const index = whole.messages.length - 1;
    const last = whole.messages[index];
    const thinking = last ? splitThinking(last, (typed) => this.tokenizer.quote(typed)).thinking.trim() : "";
    const { open, close } = this.thinkTags;
    // DeepSeek closes a block that it never opened. Another format's closing tag may also end the user's message.
    const emptyBlock = close === THINK_TAGS.close ? close : open + close;
    if (thinking && prompt.slice(-PROMPT_TAIL).replace(/\s/g, "").endsWith(emptyBlock)) {
      throw new UnsupportedChatError(
        `messages[${index}] has reasoning, but the model's chat template turns thinking off.`,
      );
    }
    if (whole.text.startsWith(prompt)) return whole.text.slice(prompt.length);
    const reply = whole.text.slice(this.replyStart(whole, index));
    // Some reasoning models open a think block in the prompt, and leave it out of finished chats.
    if (!prompt.trimEnd().endsWith(open) || reply.includes(close)) return reply;
    if (close !== THINK_TAGS.close) {
      const header = prompt.slice(0, prompt.lastIndexOf(open));
      return thinking + close + (whole.text.startsWith(header) ? whole.text.slice(header.length) : reply);
    }
    return `${thinking}\n</think>\n\n${thinking ? reply.replace(/^\n+/, "") : reply}`;
  }

  /** The range of text to train on for a message: its body and the token that ends its turn. */
  private spanOf({ history: chat, reply }: RenderedExample, index: number): TextRange {
    if (index === chat.messages.length)
      return [chat.text.length, chat.text.length + endOfNextMatch(this.stopToken, reply, 0)];
    if (chat.messages[index]?.role !== "assistant") {
      const [start, end] = this.bodyOf(chat, index);
      const closed = start < end && chat.text.slice(end).search(this.textEnd) === 0;
      return [start, closed ? endOfNextMatch(this.textEnd, chat.text, end) : end];
    }
    const prompt =
      index > 0 ? this.write(chat.messages.slice(0, index), { prompt: true, tools: chat.tools }) : undefined;
    const start = prompt !== undefined && chat.text.startsWith(prompt) ? prompt.length : this.replyStart(chat, index);
    return [start, endOfNextMatch(this.turnEnd, chat.text, start)];
  }

  /** Finds where a reply starts when the chat's text does not begin with that reply's generation prompt. */
  private replyStart(chat: RenderedChat, index: number): number {
    const [start] = this.bodyOf(chat, index);
    return chat.text.endsWith(this.replyLead, start) ? start - this.replyLead.length : start;
  }

  /** The range of text that changes when the message is replaced with a placeholder. */
  private bodyOf(chat: RenderedChat, index: number): TextRange {
    const blanked = chat.messages.map((message, i) =>
      i === index ? { ...message, content: PLACEHOLDER, tool_calls: [] } : message,
    );
    const other = this.write(blanked, chat);
    const start = sharedPrefixLength(chat.text, other);
    let end = chat.text.length;
    while (end > start && chat.text[end - 1] === other[other.length - (chat.text.length - end) - 1]) end--;
    return [start, end];
  }
}

function endOfNextMatch(pattern: RegExp, text: string, from: number): number {
  const [match] = text.slice(from).matchAll(pattern);
  return match ? from + match.index + match[0].length : text.length;
}
