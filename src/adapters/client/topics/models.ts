import type { ModelDetails, ModelInfo } from "../../../domain/models/model-info.ts";
import type {
  PinnedPrompt,
  PromptDiff,
  PromptListing,
  PromptRelease,
  PromptReleaseRequest,
} from "../../../domain/models/prompts.ts";
import type { Verification, VerificationRequest } from "../../../domain/serving/export/verification.ts";
import { type OnChatText, readChatStream, type StreamedChatReply } from "../event-streams.ts";
import type { ApiTransport } from "../transport.ts";

export function modelMethods(transport: ApiTransport) {
  return {
    models(): Promise<ModelInfo[]> {
      return transport.items("/v1/models");
    },

    model(name: string): Promise<ModelDetails> {
      return transport.json(`/v1/models/${encodeURIComponent(name)}`);
    },

    /** Streams one reply. `request` is the body of an OpenAI chat completion request. */
    chat(request: object, signal?: AbortSignal, onText?: OnChatText): Promise<StreamedChatReply> {
      const json = { ...request, stream: true, stream_options: { include_usage: true } };
      const stream = transport.stream("/v1/chat/completions", { method: "POST", json, signal });
      return readChatStream(stream, onText);
    },

    /** Returns one vector for each text, from the default embedding model unless another is named. */
    async embed(input: readonly string[], model?: string): Promise<number[][]> {
      const { data } = await transport.post<{ data: { embedding: number[] }[] }>("/v1/embeddings", { model, input });
      return data.map(({ embedding }) => embedding);
    },

    /** Returns two eval specs. Run both and compare them, to see what an export changes on held-out rows. */
    planVerification(request: VerificationRequest, signal?: AbortSignal): Promise<Verification> {
      return transport.json("/v1/export/verification", { method: "POST", json: request, signal });
    },

    prompts(): Promise<readonly PromptListing[]> {
      return transport.items("/v1/prompts");
    },

    prompt(ref: string): Promise<PinnedPrompt> {
      return transport.json(promptPath(ref));
    },

    buildPrompts(name?: string): Promise<readonly PinnedPrompt[]> {
      return transport.items("/v1/prompts/build", { name });
    },

    diffPrompts(from: string, to: string): Promise<PromptDiff> {
      return transport.json("/v1/prompts/diff", { query: { from, to } });
    },

    releasePrompt(name: string, request: PromptReleaseRequest): Promise<PromptRelease> {
      return transport.post(`${promptPath(name)}/releases`, request);
    },

    promotePrompt(name: string, version: string): Promise<PromptRelease> {
      return transport.post(`${promptPath(name)}/promote`, { version });
    },

    rollBackPrompt(name: string): Promise<PromptRelease> {
      return transport.post(`${promptPath(name)}/rollback`);
    },
  };
}

function promptPath(name: string): string {
  return `/v1/prompts/${encodeURIComponent(name)}`;
}
