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

/** Adds the content of one stream event, or of a whole response, to a `ReplyBuilder`. */
export type EventReader = (event: unknown) => void;

/** Assembles one chat reply. Both streamed and whole responses go through it, so they give the same result. */
export class ReplyBuilder {
  finishReason: FinishReason | undefined;
  usage: TokenUsage | null = null;
  cost: number | null = null;
  /** An error that the provider reported but may still recover from. It is thrown if the reply never finishes. */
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

  /** Deltas with the same index belong to one tool call. A delta without an index starts a new call. */
  addToolCall(piece: ToolCallDelta, index = this.calls.size): void {
    const call = this.calls.get(index);
    this.calls.set(index, {
      id: piece.id || call?.id || `call_${randomUUID().replaceAll("-", "")}`,
      name: call?.name || piece.name || "",
      arguments: (call?.arguments ?? "") + (piece.arguments ?? ""),
    });
  }

  /** Throws if the provider gave no finish reason, since the reply was then cut off even if it looks complete. */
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

  /** llama.cpp can send the same reasoning in a field and in think tags, so only the first source is kept. */
  private reason(source: "field" | "tags", text: string): void {
    this.reasoningSource ??= source;
    if (source === this.reasoningSource) this.write({ type: "reasoning", text });
  }

  private write(delta: ChatDelta): void {
    this.written[delta.type] += delta.text;
    this.onDelta?.(delta);
  }
}
