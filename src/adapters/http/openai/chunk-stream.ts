import { PassThrough } from "node:stream";
import type { FastifyReply } from "fastify";
import type { ChatDelta } from "../../../ports/chat-model.ts";
import type { Completion, Heading } from "./completion.ts";
import { describeError } from "./errors.ts";

/** A completion as server-sent chunks. The response begins with the first, so an earlier failure keeps its status. */
export class ChunkStream {
  private body: PassThrough | undefined;
  private opened = 0;

  constructor(
    private readonly reply: FastifyReply,
    private readonly heading: Heading,
    private readonly includeUsage: boolean,
  ) {}

  delta({ type, text }: ChatDelta, choice: number): void {
    this.choice(choice, type === "text" ? { content: text } : { reasoning_content: text });
  }

  finish({ choices, usage }: Completion): void {
    for (const { index, message, finish_reason } of choices) {
      const tool_calls = message.tool_calls?.map((call, position) => ({ index: position, ...call }));
      if (tool_calls) this.choice(index, { tool_calls });
      this.choice(index, {}, finish_reason);
    }
    if (this.includeUsage) this.chunk([], usage);
    this.body?.end("data: [DONE]\n\n");
  }

  /** Throws the error on, if it is not too late for an ordinary error response. */
  fail(error: Error): void {
    if (!this.body) throw error;
    this.send(describeError(error, this.reply.request).body);
    this.body.end();
  }

  private choice(index: number, delta: object, finish_reason: string | null = null): void {
    // In order, whichever speaks first: OpenAI's Python client fails on a choice whose forerunners it has not seen.
    while (this.opened <= index) this.choice(this.opened++, { role: "assistant", content: "" });
    this.chunk([{ index, delta, logprobs: null, finish_reason }]);
  }

  private chunk(choices: readonly object[], usage: Completion["usage"] | null = null): void {
    this.send({ ...this.heading, object: "chat.completion.chunk", choices, ...(this.includeUsage && { usage }) });
  }

  private send(event: object): void {
    if (!this.body) {
      this.body = new PassThrough();
      this.reply.type("text/event-stream; charset=utf-8").header("cache-control", "no-store").send(this.body);
    }
    this.body.write(`data: ${JSON.stringify(event)}\n\n`);
  }
}
