import type { ChatDelta } from "../../../../ports/chat-model.ts";
import { type ChatCompletion, toLogprobs, uniqueId } from "../completion.ts";
import { incompleteReason, type OutputItem, type TextPart } from "./response.ts";

/** Sends a streaming event. It must be done with `fields` when it returns, because they change afterwards. */
export type SendEvent = (type: string, fields: object) => void;

type TextItem = Extract<OutputItem, { type: "message" | "reasoning" }>;
type FunctionCall = Extract<OutputItem, { type: "function_call" }>;
type Part = TextPart | { readonly type: "reasoning_text" | "summary_text"; text: string };

/** For each type of part, how the names of the events for the part and for its text begin, and how they point to it. */
const PART_EVENTS: Record<Part["type"], { part: string; text: string; index: object }> = {
  output_text: { part: "response.content_part", text: "response.output_text", index: { content_index: 0 } },
  reasoning_text: { part: "response.content_part", text: "response.reasoning_text", index: { content_index: 0 } },
  summary_text: {
    part: "response.reasoning_summary_part",
    text: "response.reasoning_summary_text",
    index: { summary_index: 0 },
  },
};

/** Builds a response's output items from a reply, and sends the events that let a client build the same items. */
export class OutputBuilder {
  readonly items: OutputItem[] = [];
  /** The last item and its only part, while text may still be added to it. */
  private open: { readonly item: TextItem; readonly part: Part } | undefined;
  private readonly sent = { reasoning: 0, text: 0, logprobs: 0 };

  /**
   * With `wantsSummary`, the whole reasoning is given as its summary. OpenAI's own models give only a summary, so a
   * client that asks for one may neither show any other reasoning nor send it back.
   */
  constructor(
    private readonly wantsSummary: boolean,
    private readonly send: SendEvent = () => {},
  ) {}

  delta({ type, text, logprobs = [] }: ChatDelta): void {
    this.append(type, text, toLogprobs(logprobs).content);
  }

  /** Adds what no delta has given, which without a stream is the whole reply. */
  finish({ message, logprobs, finish_reason }: ChatCompletion["choices"][0]): OutputItem[] {
    const lastStatus = incompleteReason(finish_reason) ? "incomplete" : "completed";
    const { reasoning_content, content, tool_calls = [] } = message;
    this.append("reasoning", reasoning_content?.slice(this.sent.reasoning) ?? "", []);
    // A reply that only calls tools has no message, and so nowhere to put logprobs.
    if (content) this.append("text", content.slice(this.sent.text), logprobs?.content.slice(this.sent.logprobs) ?? []);
    else if (tool_calls.length === 0 && lastStatus === "completed") this.openItem("text");
    this.closeItem(tool_calls.length === 0 ? lastStatus : "completed");
    for (const [index, { id, function: call }] of tool_calls.entries()) {
      this.addCall({ call_id: id, ...call }, index === tool_calls.length - 1 ? lastStatus : "completed");
    }
    return this.items;
  }

  private append(type: ChatDelta["type"], delta: string, logprobs: TextPart["logprobs"]): void {
    if (delta === "" && logprobs.length === 0) return;
    const part = this.openItem(type);
    part.text += delta;
    this.sent[type] += delta.length;
    if (part.type === "output_text") {
      for (const entry of logprobs) part.logprobs.push(entry);
      this.sent.logprobs += logprobs.length;
    }
    const events = PART_EVENTS[part.type];
    this.sendForItem(`${events.text}.delta`, { ...events.index, delta, ...(type === "text" && { logprobs }) });
  }

  /** Returns the part that takes this type of text, after starting a new item if the last one is of another type. */
  private openItem(type: ChatDelta["type"]): Part {
    if (this.open?.item.type === (type === "text" ? "message" : "reasoning")) return this.open.part;
    this.closeItem("completed");
    const started = { status: "in_progress" as const, content: [] };
    if (type === "text") {
      const part: Part = { type: "output_text", text: "", annotations: [], logprobs: [] };
      this.open = { item: { id: `msg_${uniqueId()}`, type: "message", role: "assistant", ...started }, part };
    } else {
      const part: Part = { type: this.wantsSummary ? "summary_text" : "reasoning_text", text: "" };
      this.open = { item: { id: `rs_${uniqueId()}`, type: "reasoning", summary: [], ...started }, part };
    }
    const { item, part } = this.open;
    this.addItem(item);
    Object.assign(item, part.type === "summary_text" ? { summary: [part] } : { content: [part] });
    const events = PART_EVENTS[part.type];
    this.sendForItem(`${events.part}.added`, { ...events.index, part });
    return part;
  }

  private closeItem(status: OutputItem["status"]): void {
    if (!this.open) return;
    const { item, part } = this.open;
    this.open = undefined;
    const logprobs = part.type === "output_text" ? part.logprobs : undefined;
    const events = PART_EVENTS[part.type];
    this.sendForItem(`${events.text}.done`, { ...events.index, text: part.text, logprobs });
    this.sendForItem(`${events.part}.done`, { ...events.index, part });
    this.endItem(item, status);
  }

  private addCall(call: Pick<FunctionCall, "call_id" | "name" | "arguments">, status: OutputItem["status"]): void {
    const id = `fc_${uniqueId()}`;
    const item: FunctionCall = { id, type: "function_call", status: "in_progress", ...call, arguments: "" };
    this.addItem(item);
    item.arguments = call.arguments;
    this.sendForItem("response.function_call_arguments.delta", { delta: call.arguments });
    this.sendForItem("response.function_call_arguments.done", { name: call.name, arguments: call.arguments });
    this.endItem(item, status);
  }

  private addItem(item: OutputItem): void {
    this.send("response.output_item.added", { output_index: this.items.length, item });
    this.items.push(item);
  }

  private endItem(item: OutputItem, status: OutputItem["status"]): void {
    item.status = status;
    this.send("response.output_item.done", { output_index: this.items.length - 1, item });
  }

  private sendForItem(type: string, fields: object): void {
    this.send(type, { item_id: this.items.at(-1)?.id, output_index: this.items.length - 1, ...fields });
  }
}
