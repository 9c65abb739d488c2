import { type Message, textOf } from "../../domain/chat/message.ts";
import { TunesmithError } from "../../domain/errors.ts";
import type { LoadedChatFormat } from "../../domain/models/model-format.ts";
import { renderPrompt } from "../../domain/models/renderers/rendering.ts";
import type { ChatCallControls, ChatModel, ChatReply, ChatRequest } from "../../ports/chat-model.ts";
import type { Rollout, SampleRequest, Sampler } from "../../ports/sampler.ts";
import { ReplyReader } from "./reply-reader.ts";

/** The default is less than the whole context, because a sampler reserves memory for the longest possible reply. */
const DEFAULT_MAX_TOKENS = 4096;

export type ChatSampler = Pick<Sampler, "sample" | "close">;

/** Implements `ChatModel` with a sampler and the renderer that its model was trained with. */
export class SamplerChatModel implements ChatModel {
  constructor(
    private readonly sampler: ChatSampler,
    private readonly model: Pick<LoadedChatFormat, "renderer" | "profile" | "run"> & {
      readonly contextLength?: number;
    },
  ) {}

  async chat(request: ChatRequest, { signal, onDelta }: ChatCallControls = {}): Promise<ChatReply> {
    const started = performance.now();
    const { renderer, profile } = this.model;
    const sampling = await this.toSampleRequest(request);
    const { prompt } = sampling;
    const stop = request.generation?.stop ?? [];
    const reader = new ReplyReader({ renderer, tokenizer: profile.tokenizer, prompt, stop }, onDelta);
    const { tokens, stopReason } =
      onDelta || stop.length > 0
        ? await this.sampleUntilStop(sampling, reader, signal)
        : only(await this.sampler.sample(sampling, signal));

    const { text, reasoning, toolCalls, ended } = reader.finish(tokens);
    const finished = toolCalls.length > 0 ? "tool_calls" : "stop";
    return {
      text,
      reasoning: reasoning || undefined,
      toolCalls,
      finishReason: ended ? finished : stopReason,
      usage: { inputTokens: prompt.length, outputTokens: tokens.length },
      cost: null,
      latencyMs: performance.now() - started,
    };
  }

  close(): Promise<void> {
    return this.sampler.close();
  }

  private async toSampleRequest({
    messages,
    tools,
    generation = {},
    seed,
    schema,
  }: ChatRequest): Promise<SampleRequest> {
    const { renderer, contextLength = Number.POSITIVE_INFINITY } = this.model;
    const chat = schema ? askForJson(messages, schema) : messages;
    const { tokens: prompt, tooLong } = await this.model.run(renderPrompt, chat, tools, contextLength);
    if (!prompt) {
      throw new TunesmithError(
        "invalid_data",
        `The prompt has ${tooLong}, which leaves no room in the model's context of ${contextLength}. Shorten it.`,
      );
    }
    const { max_tokens = DEFAULT_MAX_TOKENS, temperature = 1, top_p: topP, top_k: topK } = generation;
    const maxTokens = Math.min(max_tokens, contextLength - prompt.length);
    return { prompt, count: 1, maxTokens, temperature, topP, topK, stop: renderer.stop, seed };
  }

  /** Samples until the answer has a stop string. The sampler's own stops would also match in the reasoning. */
  private async sampleUntilStop(
    request: SampleRequest,
    reader: ReplyReader,
    signal: AbortSignal | undefined,
  ): Promise<Omit<Rollout, "logprobs">> {
    const stopped = new AbortController();
    const onToken = (token: number): void => {
      if (!stopped.signal.aborted && reader.push(token)) stopped.abort();
    };
    try {
      const until = signal ? AbortSignal.any([signal, stopped.signal]) : stopped.signal;
      return only(await this.sampler.sample(request, until, onToken));
    } catch (error) {
      if (!stopped.signal.aborted) throw error;
      return { tokens: reader.tokens, stopReason: "stop" };
    }
  }
}

function only([rollout]: readonly Rollout[]): Rollout {
  if (!rollout) throw new Error("The sampler returned no rollout.");
  return rollout;
}

/** Puts a JSON schema in the system message, because samplers do not support constrained decoding. */
function askForJson(messages: readonly Message[], schema: object): Message[] {
  const demand = `Reply with nothing but JSON that fits this schema: ${JSON.stringify(schema)}`;
  const [first, ...rest] = messages;
  return first?.role === "system"
    ? [{ ...first, content: `${textOf(first)}\n\n${demand}` }, ...rest]
    : [{ role: "system", content: demand }, ...messages];
}
