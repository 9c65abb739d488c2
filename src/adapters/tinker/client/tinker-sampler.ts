import pLimit, { type LimitFunction } from "p-limit";
import type { Tokens } from "../../../domain/chat/tokens.ts";
import { hasCode } from "../../../domain/errors.ts";
import { refusePenalties } from "../../../domain/models/penalties.ts";
import { withRetries } from "../../../domain/retry.ts";
import type { Rollout, SampleRequest, Sampler } from "../../../ports/sampler.ts";
import { decodeSampleResult, type SampleResult, sampleBodyOf } from "../wire/samples.ts";
import { resultOf } from "./futures.ts";
import { asCrash, type TinkerClientSession } from "./session.ts";

/** Sampling has no side effects, so a request whose result the server lost can be submitted again. */
const MAX_SUBMISSIONS = 3;
/** Asks the server to answer 429 when it is full, instead of queueing without end. */
const BACKPRESSURE = { "x-tinker-sampling-backpressure": "1" };
/** Optional features are turned off explicitly, as the official SDK does. */
const NO_EXTRAS = {
  topk_prompt_logprobs: 0,
  topk_sample_logprobs: 0,
  prompt_alt_tokens_k: 0,
  record_stability_info: false,
} as const;
/** SkyRL fails a whole batch if one seed is not an int32. */
const SEED_RANGE = 2 ** 31;

export class TinkerSampler implements Sampler {
  private readonly limit: LimitFunction;
  private requests = 0;
  private closed: Promise<void> | undefined;

  constructor(
    private readonly session: TinkerClientSession,
    private readonly id: string,
  ) {
    this.limit = pLimit(session.config.sample_max_concurrent_requests);
  }

  async sample(request: SampleRequest, signal?: AbortSignal): Promise<Rollout[]> {
    refusePenalties([request.frequencyPenalty, request.presencePenalty], "Tinker's protocol");
    const { rollouts } = await this.limit(() => this.submit(request, false, signal));
    if (rollouts.length === request.count) return [...rollouts];
    throw this.session.connection.failure(
      "server_unreachable",
      `returned ${rollouts.length} of ${request.count} samples.`,
    );
  }

  /** The protocol has no route for logprobs, so the tokens are sent as the prompt of a one-token sample. */
  async logprobs(tokens: Tokens, signal?: AbortSignal, from = 1): Promise<readonly number[]> {
    const request = { prompt: tokens, count: 1, maxTokens: 1, temperature: 1, stop: [] };
    const { promptLogprobs = [] } = await this.limit(() => this.submit(request, true, signal));
    if (promptLogprobs.length === tokens.length - 1) return promptLogprobs.slice(from - 1);
    throw this.session.connection.failure("server_unreachable", "did not return one logprob for each prompt token.");
  }

  close(): Promise<void> {
    this.closed ??= this.session.release();
    return this.closed;
  }

  private async submit(request: SampleRequest, prompt_logprobs: boolean, signal?: AbortSignal): Promise<SampleResult> {
    const { connection } = this.session;
    const seed = request.seed && request.seed % SEED_RANGE;
    const body = { ...sampleBodyOf({ ...request, seed }), ...NO_EXTRAS, sampling_session_id: this.id, prompt_logprobs };
    const attempt = async (): Promise<SampleResult> => {
      const options = { signal, headers: BACKPRESSURE };
      const receipt = await connection.post("asample", { ...body, seq_id: this.requests++ }, options);
      return decodeSampleResult((await resultOf(connection, receipt, { signal, protobuf: true })).protobuf());
    };
    return withRetries(attempt, (error, failures) => {
      if (!hasCode(error, "not_found") || failures === MAX_SUBMISSIONS) throw asCrash(error);
    });
  }
}
