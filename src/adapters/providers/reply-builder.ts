import { randomUUID } from "node:crypto";
import type { ToolCall } from "../../domain/chat/message.ts";
import { ProviderError } from "../../domain/models/provider-error.ts";
import type { ChatDelta, ChatReply, FinishReason, TokenLogprob, TokenUsage } from "../../ports/chat-model.ts";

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
  private logprobs: TokenLogprob[] | undefined;
  private logprobsSent = 0;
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

  /** The entries are streamed with the next piece of the answer, so add them before their text. */
  addLogprobs(entries: readonly TokenLogprob[]): void {
    this.logprobs ??= [];
    for (const entry of entries) this.logprobs.push(entry);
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
      ...(this.logprobs && { logprobs: this.logprobs }),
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
    const logprobs = delta.type === "text" ? this.logprobs?.slice(this.logprobsSent) : undefined;
    this.logprobsSent += logprobs?.length ?? 0;
    this.onDelta?.(logprobs ? { ...delta, logprobs } : delta);
  }
}

const OPEN = "<think>";
const CLOSE = "</think>";

/**
 * Splits streamed text into the reasoning in a leading <think> block and the answer. Later tags are part of the answer.
 */
export class ThinkSplitter {
  private state: "start" | "thinking" | "answer" = "start";
  /** Text that is held back because it may turn out to be part of a tag, or the whitespace around one. */
  private held = "";
  private afterTag = false;

  constructor(private readonly emit: (delta: ChatDelta) => void) {}

  push(piece: string): void {
    this.held += piece;
    if (this.afterTag) this.held = this.held.trimStart();
    if (!this.held) return;
    this.afterTag = false;
    // Whitespace cannot complete a tag, and returning here avoids scanning a long run of it again for each piece.
    if (this.state !== "answer" && piece.trim() === "") return;
    if (this.state === "start") this.lookForOpening();
    else if (this.state === "thinking") this.lookForClosing();
    else this.flush();
  }

  flush(): void {
    this.release(this.held.length);
  }

  private lookForOpening(): void {
    const text = this.held.trimStart();
    if (text.startsWith(OPEN)) this.enter("thinking", text.slice(OPEN.length));
    else if (!OPEN.startsWith(text)) {
      this.state = "answer";
      this.flush();
    }
  }

  private lookForClosing(): void {
    const close = this.held.indexOf(CLOSE);
    const rest = this.held.slice(close + CLOSE.length);
    const lastAngle = this.held.lastIndexOf("<");
    const mayClose = lastAngle >= 0 && CLOSE.startsWith(this.held.slice(lastAngle));
    const end = close >= 0 ? close : mayClose ? lastAngle : undefined;
    this.release(this.held.slice(0, end).trimEnd().length);
    if (close >= 0) this.enter("answer", rest);
  }

  private enter(state: "thinking" | "answer", rest: string): void {
    this.state = state;
    this.held = "";
    this.afterTag = true;
    this.push(rest);
  }

  private release(length: number): void {
    const text = this.held.slice(0, length);
    this.held = this.held.slice(length);
    if (text) this.emit({ type: this.state === "thinking" ? "reasoning" : "text", text });
  }
}
