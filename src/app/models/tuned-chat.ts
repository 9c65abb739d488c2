import { stripThinking } from "../../domain/chat/think-tags.ts";
import { inputText, labelsIn } from "../../domain/tuning/example.ts";
import type { NearestIndex } from "../../domain/tuning/nearest/nearest-index.ts";
import type { LabelProbability } from "../../domain/tuning/predictor.ts";
import { predictionOf } from "../../domain/tuning/predictor-types.ts";
import type { TunedSettings } from "../../domain/tuning/tuned-model.ts";
import { fewShotChat, labelIn, messagesRead } from "../../domain/tuning/tuned-model.ts";
import { replayDeltas } from "../../ports/chat-deltas.ts";
import type { ChatModel, ChatReply, ChatRequest, TokenLogprob } from "../../ports/chat-model.ts";
import { LOWEST_LOGPROB } from "../../ports/chat-model.ts";
import type { OpenPredictor } from "./predictors.ts";

/** Answers chats with a predictor. The whole reply counts as one token, so `logprobs` gives each label's probability. */
export function predictorChat(open: OpenPredictor, tuned: TunedSettings): ChatModel {
  return {
    async chat(request, controls = {}) {
      const { text, probabilities } = await open(
        inputText(messagesRead(request.messages, tuned)),
        controls.signal,
        predictionOf,
      );
      const reply: ChatReply = {
        text,
        reasoning: undefined,
        toolCalls: [],
        finishReason: "stop",
        usage: { inputTokens: 0, outputTokens: 0 },
        cost: null,
        latencyMs: 0,
        ...(request.logprobs && probabilities && { logprobs: logprobsOf(text, probabilities, request.logprobs.top) }),
      };
      replayDeltas(reply, controls);
      return reply;
    },
    close: async () => {},
  };
}

function logprobsOf(text: string, probabilities: readonly LabelProbability[], top: number): TokenLogprob[] {
  const ranked = probabilities.map(({ label, probability }) => ({
    token: label,
    logprob: Math.max(LOWEST_LOGPROB, Math.log(probability)),
  }));
  const chosen = new Set([text, ...labelsIn(text, undefined)]);
  return ranked.filter(({ token }) => chosen.has(token)).map((own) => ({ ...own, top: ranked.slice(0, top) }));
}

/** Gives each of a language model's chats the instruction, examples and constraint that a tune run chose. */
export function withTunedSettings(model: ChatModel, tuned: TunedSettings, index: OpenPredictor | undefined): ChatModel {
  async function examplesFor(text: string, signal?: AbortSignal): Promise<{ text: string; target: string }[]> {
    if (!index || !tuned.examples) return [];
    const { count, maxCharacters } = tuned.examples;
    const nearest = await index(text, signal, (found, input) => (found as NearestIndex).neighbours(input, count));
    let room = maxCharacters;
    return nearest.filter((example) => {
      const size = example.text.length + example.target.length;
      if (size > room) return false;
      room -= size;
      return true;
    });
  }

  return {
    async chat(request, controls = {}) {
      const asked = messagesRead(request.messages, tuned);
      const examples = await examplesFor(inputText(asked), controls.signal);
      const messages = fewShotChat(asked, tuned.instruction, examples);
      const constraint = constraintFor(request, tuned);
      if (constraint?.type !== "labels") return model.chat({ ...request, messages, constraint }, controls);
      const said = await model.chat({ ...request, messages, constraint }, { ...controls, onDelta: undefined });
      const reply = { ...said, text: labelIn(stripThinking(said.text), constraint.labels) };
      replayDeltas(reply, controls);
      return reply;
    },
    close: () => model.close(),
  };
}

/** A model that was scored on JSON takes a request's schema as its constraint, which keeps that out of its prompt. */
function constraintFor({ schema, tools }: ChatRequest, { constraint }: TunedSettings): TunedSettings["constraint"] {
  if (tools?.length) return undefined;
  if (!schema) return constraint;
  return constraint?.type === "json" ? { type: "json", schema } : undefined;
}
