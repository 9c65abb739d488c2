import { PassThrough } from "node:stream";
import type { FastifyReply } from "fastify";
import { toOpenAiError } from "./errors.ts";

/**
 * Sends the chunks of a completion as server-sent events. The response starts only with the first chunk, so a failure
 * before that still gets its own HTTP status.
 */
export class EventStream {
  private body: PassThrough | undefined;

  constructor(private readonly reply: FastifyReply) {}

  send(event: object, name?: string): void {
    if (!this.body) {
      this.body = new PassThrough();
      this.reply.type("text/event-stream; charset=utf-8").header("cache-control", "no-store").send(this.body);
    }
    this.body.write(`${name ? `event: ${name}\n` : ""}data: ${JSON.stringify(event)}\n\n`);
  }

  end(): void {
    this.body?.end("data: [DONE]\n\n");
  }

  /** Ends the stream without `[DONE]`, which the Responses API does not send. */
  close(): void {
    this.body?.end();
  }

  /** Sends the error as a last event, or rethrows it if the response has not started yet. */
  fail(error: Error): void {
    if (!this.body) throw error;
    this.send(toOpenAiError(error, this.reply.request).body);
    this.close();
  }
}
