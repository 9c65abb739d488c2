import type { FastifyReply } from "fastify";
import { toOpenAiError } from "../errors.ts";
import { EventStream } from "../event-stream.ts";
import type { ModelResponse, OutputItem } from "./response.ts";

/** Streams a response's events, numbered, between the events that announce and end it. */
export class ResponseStream {
  private readonly events: EventStream;
  private sequenceNumber = 0;

  constructor(
    private readonly reply: FastifyReply,
    private readonly started: ModelResponse,
  ) {
    this.events = new EventStream(reply);
  }

  send(type: string, fields: object): void {
    if (this.sequenceNumber === 0) {
      this.write("response.created", { response: this.started });
      this.write("response.in_progress", { response: this.started });
    }
    this.write(type, fields);
  }

  finish(response: ModelResponse): void {
    this.send(`response.${response.status}`, { response });
    this.events.close();
  }

  /** Ends the stream with the error, or rethrows it if nothing has been sent, so that it gets its own HTTP status. */
  fail(cause: Error, items: readonly OutputItem[]): void {
    if (this.sequenceNumber === 0) throw cause;
    const { error } = toOpenAiError(cause, this.reply.request).body;
    const { code, message, param } = error;
    // The protocol has these fields at the top, but OpenAI's clients throw only if they find an `error` object.
    this.send("error", { code, message, param, error });
    const output = items.map((item) =>
      item.status === "in_progress" ? { ...item, status: "incomplete" as const } : item,
    );
    this.finish({ ...this.started, status: "failed", error: { code: "server_error", message }, output });
  }

  private write(type: string, fields: object): void {
    this.events.send({ type, sequence_number: this.sequenceNumber++, ...fields }, type);
  }
}
