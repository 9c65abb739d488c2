import { type ToolCall, textOf, thinkingOf } from "../../domain/chat/message.ts";
import { sharedPrefixLength, type Tokens } from "../../domain/chat/tokens.ts";
import { parseSampledReply, type ReplyContext } from "../../domain/models/renderers/rendering.ts";
import type { ChatDelta } from "../../ports/chat-model.ts";
import type { ReplyLogprobs } from "./reply-logprobs.ts";

/** The tags that may arrive in several pieces, if the tokenizer has no control tokens for them. */
const THINK_TAGS = ["<think>", "</think>"];
const CALL_TAG = "<tool_call>";
/** The share by which a reply must grow between parses. Each parse starts over, so this keeps the total time linear. */
const GROWTH = 1 / 256;

interface ReplyReaderOptions extends ReplyContext {
  /** Stop strings, which end the answer and are left out of it. */
  readonly stop: readonly string[];
  /** If given, each delta of the answer carries the logprobs of its tokens. */
  readonly logprobs?: ReplyLogprobs;
}

interface ReplyContent {
  readonly text: string;
  readonly reasoning: string;
  readonly toolCalls: readonly ToolCall[];
  /** Whether the model ended its turn or wrote a stop string. */
  readonly ended: boolean;
}

/** Parses a reply while it is being sampled, and streams only the text that no later token can change. */
export class ReplyReader {
  private readonly received: number[] = [];
  private readonly sent = { reasoning: "", text: "" };
  private readonly markers: readonly string[];
  private readAt = 0;

  constructor(
    private readonly options: ReplyReaderOptions,
    private readonly onDelta?: (delta: ChatDelta) => void,
  ) {
    const formatStops = options.renderer.stop.filter((stop) => typeof stop === "string");
    this.markers = [...options.stop, ...formatStops, ...THINK_TAGS, CALL_TAG, ...(options.renderer.markers ?? [])];
  }

  get tokens(): Tokens {
    return this.received;
  }

  /** Adds a token, and returns whether the answer has reached one of the caller's stop strings. */
  push(token: number): boolean {
    const length = this.received.push(token);
    if (length - this.readAt < length * GROWTH) return false;
    this.readAt = length;
    const { reasoning, text, cut } = this.read(this.received);
    if (cut) return true;
    this.send("reasoning", stablePrefix(reasoning, [...THINK_TAGS, ...(this.options.renderer.markers ?? [])]));
    this.send("text", stablePrefix(text, this.markers));
    return false;
  }

  /** Parses the complete reply, and streams any text that was held back. */
  finish(tokens: Tokens): ReplyContent {
    const { cut: _, ...reading } = this.read(tokens);
    for (const type of ["reasoning", "text"] as const) {
      const rest = reading[type].slice(sharedPrefixLength(reading[type], this.sent[type]));
      if (rest) this.emit(type, rest, reading[type]);
    }
    return reading;
  }

  private read(tokens: Tokens): ReplyContent & { cut: boolean } {
    const { stop } = this.options;
    const { message, ending } = parseSampledReply(this.options, tokens);
    const [said, reasoning] = [textOf(message), thinkingOf(message)];
    const ended = ending !== "malformed";
    const end = Math.min(...stop.map((text) => said.indexOf(text)).filter((at) => at >= 0));
    const cut = Number.isFinite(end);
    const toolCalls = cut ? [] : (message.tool_calls ?? []);
    return { text: said.slice(0, end), reasoning, toolCalls, ended: ended || cut, cut };
  }

  private send(type: ChatDelta["type"], text: string): void {
    const sent = this.sent[type];
    if (text.length <= sent.length || !text.startsWith(sent)) return;
    this.sent[type] = text;
    this.emit(type, text.slice(sent.length), text);
  }

  private emit(type: ChatDelta["type"], text: string, soFar: string): void {
    const logprobs = type === "text" ? this.options.logprobs?.upTo(soFar) : undefined;
    this.onDelta?.(logprobs ? { type, text, logprobs } : { type, text });
  }
}

/** Removes the end of a text that may still change: a partial character, the start of a marker, or whitespace. */
export function stablePrefix(text: string, markers: readonly string[]): string {
  let end = text.length;
  while (text[end - 1] === "\uFFFD") end--;
  const whole = text.slice(0, end);
  for (const marker of markers) {
    for (let length = Math.min(marker.length - 1, whole.length); length > 0; length--) {
      if (whole.endsWith(marker.slice(0, length))) end = Math.min(end, whole.length - length);
    }
  }
  return text.slice(0, end).trimEnd();
}
