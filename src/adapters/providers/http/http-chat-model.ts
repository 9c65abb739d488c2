import { isRecord } from "../../../domain/collections.ts";
import type { ChatCallControls, ChatModel, ChatReply, ChatRequest } from "../../../ports/chat-model.ts";
import type { ProviderContext } from "../context.ts";
import { type EventReader, ReplyBuilder } from "../reply-builder.ts";
import { type HttpProviderSettings, type ProviderApi, ProviderConnection } from "./connection.ts";

interface ChatCallOptions {
  readonly model: string;
  readonly stream: boolean;
}

/** Everything that differs between the HTTP chat APIs of providers. A protocol does no I/O. */
export interface ChatProtocol extends ProviderApi {
  url(baseUrl: string, call: ChatCallOptions): string;
  body(request: ChatRequest, call: ChatCallOptions): object;
  reader(reply: ReplyBuilder, request: ChatRequest): EventReader;
}

export class HttpChatModel implements ChatModel {
  private readonly connection: ProviderConnection;

  constructor(
    private readonly protocol: ChatProtocol,
    private readonly settings: HttpProviderSettings,
    private readonly context: ProviderContext,
  ) {
    this.connection = new ProviderConnection(protocol, settings, context);
  }

  async chat(request: ChatRequest, { signal, onDelta }: ChatCallControls = {}): Promise<ChatReply> {
    const { protocol, connection } = this;
    const call = { model: this.context.model, stream: !!onDelta };
    const reply = new ReplyBuilder(onDelta);
    const url = protocol.url(connection.baseUrl, call);
    const body = deepMerge(protocol.body(request, call), this.settings.extra_body ?? {});
    const read = protocol.reader(reply, request);
    return connection.exchange({ url, body, read, result: () => reply.build() }, signal);
  }

  close(): Promise<void> {
    return this.connection.close();
  }
}

/** Merges objects at every depth. Any other value in `over` replaces the value in `base`. */
function deepMerge(base: unknown, over: unknown): unknown {
  if (!isRecord(base) || !isRecord(over)) return over;
  return { ...base, ...Object.fromEntries(Object.keys(over).map((key) => [key, deepMerge(base[key], over[key])])) };
}
