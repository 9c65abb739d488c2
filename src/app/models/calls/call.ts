import type { Price, ProviderLimits } from "../../../domain/models/calls/settings.ts";
import { providerLimitsSchema } from "../../../domain/models/calls/settings.ts";
import type { ChatCallControls, ChatDelta, ChatGeneration, ChatReply, ChatRequest } from "../../../ports/chat-model.ts";

/** The model that calls go to, and the run that they are made for. */
export interface CallTarget {
  /** The model's name as the user wrote it. Usage is listed under this name. */
  readonly name: string;
  /**
   * Part of the cache key: JSON for everything besides the request that decides a reply, such as the URL, model,
   * revision and renderer. It must never hold an API key.
   */
  readonly identity: unknown;
  readonly provider: { readonly name: string; readonly limits: ProviderLimits };
  /** Absent when the price is unknown. A local model has a price of zero. */
  readonly price?: Price;
  /** Absent for a chat that is served through the API, outside any run. */
  readonly runId?: string;
  /** The run's budget in US dollars, shared by all of its models. */
  readonly maxCost?: number;
  readonly cache: boolean;
  /** Replies are written to the cache but not read from it. This has an effect only together with `cache`. */
  readonly refresh?: boolean;
  /** Replaces `calls.repairs` for this model. */
  readonly repairs?: number;
}

/** What the middleware needs to know about one kind of request, such as a chat or a batch of texts to embed. */
export interface CallKind<Request> {
  /** The name of the operation in OpenTelemetry's GenAI conventions. */
  readonly operation: "chat" | "text_completion" | "embeddings";
  /** The most input tokens that a request can have with any tokenizer. A token is never shorter than a byte. */
  inputTokenCeiling(request: Request): number;
  generation(request: Request): ChatGeneration | undefined;
}

/** Tokens that a provider may add to the input: a template's own words, and instructions for tools or a schema. */
const TEMPLATE_TOKENS = 128;
const INSTRUCTION_TOKENS = 1024;
/** Tokens that a provider may add to each text that it embeds, such as a task prefix. */
const TEXT_TOKENS = 26;

export const CHAT_CALL: CallKind<ChatRequest> = {
  operation: "chat",
  inputTokenCeiling({ messages, tools, schema }) {
    const added = TEMPLATE_TOKENS + (tools?.length || schema ? INSTRUCTION_TOKENS : 0);
    return Buffer.byteLength(JSON.stringify([messages, tools, schema])) + added;
  },
  generation: (request) => request.generation,
};

export const EMBEDDING_CALL: CallKind<readonly string[]> = {
  operation: "embeddings",
  inputTokenCeiling: (texts) => Buffer.byteLength(JSON.stringify(texts)) + TEXT_TOKENS * texts.length + TEMPLATE_TOKENS,
  generation: () => ({ max_tokens: 0 }),
};

/** The fields of a reply that are measured, priced and traced for every kind of call. */
export type CallReply = Pick<ChatReply, "usage" | "cost"> &
  Partial<Pick<ChatReply, "latencyMs" | "firstTokenMs" | "finishReason" | "cached">>;

export type CallHandler<Request, Reply> = (request: Request, options: ChatCallControls) => Promise<Reply>;

/** One step of the call pipeline. Calling `next` runs the remaining steps, and then the model. */
export type Middleware<Request, Reply> = (
  next: CallHandler<Request, Reply>,
  request: Request,
  options: ChatCallControls,
  kind: CallKind<Request>,
) => Promise<Reply>;

/** A middleware that works for every kind of call. */
export type GenericMiddleware = <Request, Reply extends CallReply>(
  ...args: Parameters<Middleware<Request, Reply>>
) => Promise<Reply>;

/** Runs `watch` before each delta is passed on. It does not ask for a stream if the caller did not. */
export function watchDeltas(options: ChatCallControls, watch: () => void): ChatCallControls {
  const { onDelta } = options;
  if (!onDelta) return options;
  const watched = (delta: ChatDelta): void => {
    watch();
    onDelta(delta);
  };
  return { ...options, onDelta: watched };
}

export const FREE: Price = { input: 0, output: 0 };
/** Practically no limits. A back end queues and batches its own work, so throttling would only slow it. */
export const BACKEND_LIMITS: ProviderLimits = providerLimitsSchema.parse({
  concurrency: 4096,
  timeout_seconds: 86_400,
});
