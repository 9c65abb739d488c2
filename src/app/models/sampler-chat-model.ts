import type { ChatCallControls, ChatGeneration, ChatModel, ChatReply, ChatRequest } from "../../ports/chat-model.ts";
import type { OnToken, Rollout, SampleRequest, Sampler, TokenScores } from "../../ports/sampler.ts";
import { chatPrompt, type PromptedModel } from "./chat-prompt.ts";
import { ReplyLogprobs } from "./reply-logprobs.ts";
import { ReplyReader } from "./reply-reader.ts";

/** The default is less than the whole context, because a sampler reserves memory for the longest possible reply. */
const DEFAULT_MAX_TOKENS = 4096;

export type ChatSampler = Pick<Sampler, "sample" | "close">;

/** Implements `ChatModel` with a sampler and the renderer that its model was trained with. */
export class SamplerChatModel implements ChatModel {
  constructor(
    private readonly sampler: ChatSampler,
    private readonly model: PromptedModel,
  ) {}

  async chat(request: ChatRequest, { signal, onDelta }: ChatCallControls = {}): Promise<ChatReply> {
    const started = performance.now();
    const { profile, contextLength = Number.POSITIVE_INFINITY } = this.model;
    const { renderer, prompt, ...constraining } = await chatPrompt(this.model, request);
    const sampling: SampleRequest = {
      prompt,
      count: 1,
      maxTokens: Math.min(request.generation?.max_tokens ?? DEFAULT_MAX_TOKENS, contextLength - prompt.length),
      ...drawingSettings(request.generation),
      stop: renderer.stop,
      seed: request.seed,
      ...constraining,
      ...(request.logprobs && { topLogprobs: request.logprobs.top }),
    };
    const stop = request.generation?.stop ?? [];
    const logprobs = request.logprobs && new ReplyLogprobs(profile.tokenizer);
    const reader = new ReplyReader(
      { renderer, tokenizer: profile.tokenizer, prompt, tools: request.tools, stop, logprobs },
      onDelta,
    );
    // Stop strings are found here, because the sampler's own stops would also match in the reasoning.
    const read = (token: number, scores?: TokenScores): boolean => {
      if (scores) logprobs?.add(token, scores);
      return reader.push(token);
    };
    const finished = await sampleUntil(this.sampler, sampling, signal, onDelta || stop.length > 0 ? read : undefined);
    const rollout: Rollout = finished ?? { tokens: reader.tokens, logprobs: [], stopReason: "stop" };
    const { tokens, stopReason, closedEarly } = rollout;
    logprobs?.addRest(rollout);

    const { text, reasoning, toolCalls, ended } = reader.finish(tokens);
    const reason = toolCalls.length > 0 ? "tool_calls" : "stop";
    return {
      text,
      reasoning: reasoning || undefined,
      toolCalls,
      finishReason: closedEarly ? "length" : ended ? reason : stopReason,
      ...(logprobs && { logprobs: logprobs.entries }),
      usage: { inputTokens: prompt.length, outputTokens: tokens.length },
      cost: null,
      latencyMs: performance.now() - started,
    };
  }

  close(): Promise<void> {
    return this.sampler.close();
  }
}

/** Samples one rollout. Returns undefined if `isLast`, which sees each token that is streamed, ended it early. */
export async function sampleUntil(
  sampler: Pick<Sampler, "sample">,
  request: SampleRequest,
  signal: AbortSignal | undefined,
  isLast?: (token: number, scores?: TokenScores) => boolean,
): Promise<Rollout | undefined> {
  if (!isLast) return only(await sampler.sample(request, signal));
  const stopped = new AbortController();
  const onToken: OnToken = (token, _, scores) => {
    if (!stopped.signal.aborted && isLast(token, scores)) stopped.abort();
  };
  try {
    const until = signal ? AbortSignal.any([signal, stopped.signal]) : stopped.signal;
    return only(await sampler.sample(request, until, onToken));
  } catch (error) {
    if (!stopped.signal.aborted) throw error;
    return undefined;
  }
}

function only([rollout]: readonly Rollout[]): Rollout {
  if (!rollout) throw new Error("The sampler returned no rollout.");
  return rollout;
}

/** The settings that decide how a sampler draws each token. */
export function drawingSettings(
  generation: ChatGeneration = {},
): Pick<SampleRequest, "temperature" | "topP" | "topK" | "frequencyPenalty" | "presencePenalty"> {
  const { temperature = 1, top_p, top_k, frequency_penalty, presence_penalty } = generation;
  return {
    temperature,
    topP: top_p,
    topK: top_k,
    frequencyPenalty: frequency_penalty,
    presencePenalty: presence_penalty,
  };
}
