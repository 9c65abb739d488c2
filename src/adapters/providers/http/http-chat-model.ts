import { isRecord } from "../../../domain/collections.ts";
import type { ChatModel, ChatOptions, ChatReply, ChatRequest } from "../../../ports/chat-model.ts";
import type { ProviderContext } from "../context.ts";
import { ReplyBuilder } from "../reply-builder.ts";
import { type HttpProviderSettings, ProviderConnection } from "./connection.ts";
import type { ChatProtocol } from "./protocol.ts";

export class HttpChatModel implements ChatModel {
  private readonly connection: ProviderConnection;

  constructor(
    private readonly protocol: ChatProtocol,
    private readonly settings: HttpProviderSettings,
    private readonly context: ProviderContext,
  ) {
    this.connection = new ProviderConnection(protocol, settings, context);
  }

  async chat(request: ChatRequest, { signal, onDelta }: ChatOptions = {}): Promise<ChatReply> {
    const { protocol, connection } = this;
    const call = { model: this.context.model, stream: !!onDelta };
    const reply = new ReplyBuilder(onDelta);
    const url = protocol.url(connection.baseUrl, call);
    const body = merged(protocol.body(request, call), this.settings.extra_body ?? {});
    const read = protocol.reader(reply, request);
    return connection.exchange({ url, body, read, result: () => reply.build() }, signal);
  }

  close(): Promise<void> {
    return this.connection.close();
  }
}

/** Objects are merged at every depth. Anything else in `over` replaces what was there. */
function merged(base: unknown, over: unknown): unknown {
  if (!isRecord(base) || !isRecord(over)) return over;
  return { ...base, ...Object.fromEntries(Object.keys(over).map((key) => [key, merged(base[key], over[key])])) };
}
