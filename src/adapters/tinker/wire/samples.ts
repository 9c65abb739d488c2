import type { Rollout, SampleRequest } from "../../../ports/sampler.ts";
import type { ParsedRequest, TinkerRequestBody } from "./messages.ts";
import { encodeMessage, ProtoMessage } from "./protobuf.ts";
import { DTYPE, pack, unpack } from "./tensors.ts";

/** The protocol's SampleResponse message. */
export interface SampleResult {
  readonly rollouts: readonly Rollout[];
  /** The logprob of each prompt token except the first, as `Sampler.logprobs` returns them. */
  readonly promptLogprobs?: readonly number[];
}

const STOPPED_BY_LENGTH = 1;
const NO_TOP_K = -1;

export function sampleBodyOf(
  request: SampleRequest,
): Pick<TinkerRequestBody<"asample">, "prompt" | "num_samples" | "sampling_params"> {
  const { prompt, count, maxTokens, temperature, topK = NO_TOP_K, topP = 1, stop, seed } = request;
  return {
    prompt: { chunks: [{ type: "encoded_text", tokens: [...prompt] }] },
    num_samples: count,
    sampling_params: {
      max_tokens: maxTokens,
      seed,
      stop: stop.slice() as number[] | string[],
      temperature,
      top_k: topK,
      top_p: topP,
    },
  };
}

/**
 * `maxTokens` and `stop` may be absent. The server then uses the rest of the context and the model's own stop tokens.
 */
export function sampleRequestFrom(
  body: ParsedRequest<"asample">,
): Omit<SampleRequest, "maxTokens" | "stop"> & Partial<Pick<SampleRequest, "maxTokens" | "stop">> {
  const { max_tokens, seed, stop, temperature, top_k, top_p } = body.sampling_params;
  return {
    prompt: body.prompt.chunks.flatMap((chunk) => chunk.tokens),
    count: body.num_samples,
    maxTokens: max_tokens ?? undefined,
    temperature,
    topK: top_k > 0 ? top_k : undefined,
    topP: top_p,
    stop: typeof stop === "string" ? [stop] : (stop ?? undefined),
    seed: seed ?? undefined,
  };
}

export function encodeSampleResult({ rollouts, promptLogprobs }: SampleResult): Uint8Array {
  return encodeMessage({
    1: rollouts.map(({ stopReason, tokens, logprobs }) =>
      encodeMessage({
        1: stopReason === "length" ? STOPPED_BY_LENGTH : 0,
        2: pack(tokens, "int32"),
        3: pack(logprobs, "float32"),
      }),
    ),
    2: promptLogprobs && pack([Number.NaN, ...promptLogprobs], "float32"),
  });
}

export function decodeSampleResult(bytes: Uint8Array): SampleResult {
  const response = new ProtoMessage(bytes);
  const rollouts = response.messages(1).map(
    (sequence): Rollout => ({
      tokens: unpack(sequence.bytes(2), DTYPE.int32),
      logprobs: unpack(sequence.bytes(3), DTYPE.float32),
      stopReason: sequence.number(1) === STOPPED_BY_LENGTH ? "length" : "stop",
    }),
  );
  if (!response.has(2)) return { rollouts };
  const logprobs = unpack(response.bytes(2), DTYPE.float32);
  // The first token has no logprob. Tinker sends NaN for it, and SkyRL leaves it out.
  return { rollouts, promptLogprobs: Number.isNaN(logprobs[0]) ? logprobs.slice(1) : logprobs };
}
