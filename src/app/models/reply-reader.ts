import { type ToolCall, textOf, thinkingOf } from "../../domain/chat/message.ts";
import { sharedPrefixLength, type Tokenizer, type Tokens } from "../../domain/chat/tokens.ts";
import type { Renderer } from "../../domain/models/renderers/renderer.ts";
import { parseSampledReply } from "../../domain/models/renderers/rendering.ts";
import type { ChatDelta } from "../../ports/chat-model.ts";

/** What a tokenizer without control tokens for them spells a piece at a time. */
const THINK_TAGS = ["<think>", "</think>"];
const CALL_TAG = "<tool_call>";
/** Each reading starts from the first token. Waiting for the reply to grow by this share keeps the total linear. */
const GROWTH = 1 / 256;

export interface ReplyRules {
  readonly renderer: Renderer;
  readonly tokenizer: Tokenizer;
  readonly prompt: Tokens;
  /** Texts that end the answer, and are left out of it. */
  readonly stop: readonly string[];
}

export interface Reading {
  readonly text: string;
  readonly reasoning: string;
  readonly toolCalls: readonly ToolCall[];
  /** The model ended its turn, or wrote a stop. */
  readonly ended: boolean;
}

/** Reads a reply while it is being sampled, and passes on only what no later token can change. */
export class ReplyReader {
  private readonly received: number[] = [];
  private readonly sent = { reasoning: "", text: "" };
  private readonly markers: readonly string[];
  private readAt = 0;

  constructor(
    private readonly rules: ReplyRules,
    private readonly onDelta?: (delta: ChatDelta) => void,
  ) {
    const formatStops = rules.renderer.stop.filter((stop) => typeof stop === "string");
    this.markers = [...rules.stop, ...formatStops, ...THINK_TAGS, CALL_TAG];
  }

  get tokens(): Tokens {
    return this.received;
  }

  /** Returns whether the answer has reached one of the caller's stops, so that sampling can end. */
  push(token: number): boolean {
    const length = this.received.push(token);
    if (length - this.readAt < length * GROWTH) return false;
    this.readAt = length;
    const { reasoning, text, cut } = this.read(this.received);
    if (cut) return true;
    this.send("reasoning", settled(reasoning, THINK_TAGS));
    this.send("text", settled(text, this.markers));
    return false;
  }

  /** Reads the whole reply, and passes on all that was held back. */
  finish(tokens: Tokens): Reading {
    const { cut: _, ...reading } = this.read(tokens);
    for (const type of ["reasoning", "text"] as const) {
      const rest = reading[type].slice(sharedPrefixLength(reading[type], this.sent[type]));
      if (rest) this.onDelta?.({ type, text: rest });
    }
    return reading;
  }

  private read(tokens: Tokens): Reading & { cut: boolean } {
    const { stop } = this.rules;
    const { message, ending } = parseSampledReply(this.rules, tokens);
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
    this.onDelta?.({ type, text: text.slice(sent.length) });
  }
}

/** Drops from the end half a character, the start of any marker, and white space, which a format may yet trim. */
function settled(text: string, markers: readonly string[]): string {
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
