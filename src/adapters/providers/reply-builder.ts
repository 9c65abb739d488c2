import { randomUUID } from "node:crypto";
import type { ToolCall } from "../../domain/chat/message.ts";
import { ProviderError } from "../../domain/models/provider-error.ts";
import type { ChatDelta, ChatReply, FinishReason, TokenUsage } from "../../ports/chat-model.ts";
import { ThinkSplitter } from "./think-splitter.ts";

export interface ToolCallDelta {
  readonly id?: string | null;
  readonly name?: string | null;
  readonly arguments?: string | null;
}

/** Takes one event of a stream, or a whole reply, and adds what it says to a builder. */
export type EventReader = (event: unknown) => void;

/** Gathers one reply. Whole replies and streams both go through it, so they cannot differ. */
export class ReplyBuilder {
  finishReason: FinishReason | undefined;
  usage: TokenUsage | null = null;
  cost: number | null = null;
  /** A failure that the provider may yet recover from. It is the cause if the reply then never ends. */
  lastFailure: ProviderError | undefined;

  private readonly started = performance.now();
  private readonly written = { text: "", reasoning: "" };
  private readonly calls = new Map<number, { id: string; name: string; arguments: string }>();
  private reasoningSource: "field" | "tags" | undefined;
  private readonly splitter = new ThinkSplitter((delta) =>
    delta.type === "text" ? this.write(delta) : this.reason("tags", delta.text),
  );

  constructor(private readonly onDelta?: (delta: ChatDelta) => void) {}

  addText(text: string | null | undefined): void {
    if (text) this.splitter.push(text);
  }

  addReasoning(text: string | null | undefined): void {
    if (text) this.reason("field", text);
  }

  /** Pieces with the same index belong to one call. Without an index, a piece is a new call. */
  addToolCall(piece: ToolCallDelta, index = this.calls.size): void {
    const call = this.calls.get(index);
    this.calls.set(index, {
      id: piece.id || call?.id || `call_${randomUUID().replaceAll("-", "")}`,
      name: call?.name || piece.name || "",
      arguments: (call?.arguments ?? "") + (piece.arguments ?? ""),
    });
  }

  /** A reply that never said why it ended was cut off, however whole it looks. */
  build(): ChatReply {
    if (!this.finishReason) throw new ProviderError("ended without a complete reply.", { retryable: true });
    this.splitter.flush();
    const toolCalls = [...this.calls.values()].map(
      ({ id, name, arguments: json }): ToolCall => ({
        type: "function",
        id,
        function: { name, arguments: json || "{}" },
      }),
    );
    return {
      text: this.written.text,
      reasoning: this.written.reasoning || undefined,
      toolCalls,
      finishReason: this.finishReason === "stop" && toolCalls.length > 0 ? "tool_calls" : this.finishReason,
      usage: this.usage,
      cost: this.cost,
      latencyMs: performance.now() - this.started,
    };
  }

  /** llama.cpp can send the same reasoning in a field and in tags. The first to arrive is kept. */
  private reason(source: "field" | "tags", text: string): void {
    this.reasoningSource ??= source;
    if (source === this.reasoningSource) this.write({ type: "reasoning", text });
  }

  private write(delta: ChatDelta): void {
    this.written[delta.type] += delta.text;
    this.onDelta?.(delta);
  }
}
