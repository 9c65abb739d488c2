import { type Message, textOf } from "../../domain/chat/message.ts";
import { TunesmithError } from "../../domain/errors.ts";
import type { LoadedChatFormat } from "../../domain/models/model-format.ts";
import { renderPrompt } from "../../domain/models/renderers/rendering.ts";
import { replyOpening } from "../../domain/models/renderers/reply-opening.ts";
import type { ChatCallControls, ChatModel, ChatReply, ChatRequest } from "../../ports/chat-model.ts";
import type { OnToken, Rollout, SampleRequest, Sampler } from "../../ports/sampler.ts";
import { ReplyLogprobs } from "./reply-logprobs.ts";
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
    const logprobs = request.logprobs && new ReplyLogprobs(profile.tokenizer);
    const reader = new ReplyReader(
      { renderer, tokenizer: profile.tokenizer, prompt, tools: request.tools, stop, logprobs },
      onDelta,
    );
    const rollout =
      onDelta || stop.length > 0
        ? await this.sampleUntilStop(sampling, reader, logprobs, signal)
        : only(await this.sampler.sample(sampling, signal));
    const { tokens, stopReason, closedEarly } = rollout;
    logprobs?.addRest(rollout);

    const { text, reasoning, toolCalls, ended } = reader.finish(tokens);
    const finished = toolCalls.length > 0 ? "tool_calls" : "stop";
    return {
      text,
      reasoning: reasoning || undefined,
      toolCalls,
      finishReason: closedEarly ? "length" : ended ? finished : stopReason,
      ...(logprobs && { logprobs: logprobs.entries }),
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
    constraint = schemaConstraint(schema, tools),
    logprobs,
  }: ChatRequest): Promise<SampleRequest> {
    const { renderer, profile, contextLength = Number.POSITIVE_INFINITY } = this.model;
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
    return {
      prompt,
      count: 1,
      maxTokens,
      temperature,
      topP,
      topK,
      stop: renderer.stop,
      seed,
      ...(constraint && { constraint, replyOpening: replyOpening(renderer, profile.tokenizer) }),
      ...(logprobs && { topLogprobs: logprobs.top }),
    };
  }

  /** Samples until the answer has a stop string. The sampler's own stops would also match in the reasoning. */
  private async sampleUntilStop(
    request: SampleRequest,
    reader: ReplyReader,
    logprobs: ReplyLogprobs | undefined,
    signal: AbortSignal | undefined,
  ): Promise<Rollout> {
    const stopped = new AbortController();
    const onToken: OnToken = (token, _, scores) => {
      if (stopped.signal.aborted) return;
      if (scores) logprobs?.add(token, scores);
      if (reader.push(token)) stopped.abort();
    };
    try {
      const until = signal ? AbortSignal.any([signal, stopped.signal]) : stopped.signal;
      return only(await this.sampler.sample(request, until, onToken));
    } catch (error) {
      if (!stopped.signal.aborted) throw error;
      return { tokens: reader.tokens, logprobs: [], stopReason: "stop" };
    }
  }
}

function only([rollout]: readonly Rollout[]): Rollout {
  if (!rollout) throw new Error("The sampler returned no rollout.");
  return rollout;
}

/** A model that has tools is left free, because a tool call does not fit the schema. */
function schemaConstraint(schema: ChatRequest["schema"], tools: ChatRequest["tools"]): ChatRequest["constraint"] {
  return schema && !tools?.length ? { type: "json", schema } : undefined;
}

/** Puts a JSON schema in the system message. A constraint does not tell the model what the fields mean. */
function askForJson(messages: readonly Message[], schema: object): Message[] {
  const demand = `Reply with nothing but JSON that fits this schema: ${JSON.stringify(schema)}`;
  const [first, ...rest] = messages;
  return first?.role === "system"
    ? [{ ...first, content: `${textOf(first)}\n\n${demand}` }, ...rest]
    : [{ role: "system", content: demand }, ...messages];
}
