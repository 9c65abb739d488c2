import type { Datum } from "../../../domain/training/datum.ts";
import { DEFAULT_CLIPS, type Loss } from "../../../domain/training/loss.ts";
import type { ForwardPassResult } from "../../../ports/trainer.ts";
import { decodeDatum, encodeDatum } from "./datums.ts";
import { encodeMap, encodeMessage, invalidRequest, ProtoMessage } from "./protobuf.ts";
import { decodeRows, encodeRows } from "./tensors.ts";

/**
 * An extension of the protocol. Tinker returns a logprob for every position, but with this header tunesmith's server
 * skips positions that have no weight. Other servers ignore the header.
 */
export const WEIGHTED_ONLY_HEADER = "x-tunesmith-weighted-only";

/** A training request's model, and its sequence number among that model's requests. */
export interface RequestPosition {
  readonly modelId: string;
  readonly seqId: number;
}

/** The protocol's ForwardBackwardRequest message, which is the body of `forward_backward`. */
export interface PassRequest extends RequestPosition {
  readonly data: readonly Datum[];
  readonly loss: Loss;
  readonly forwardOnly: boolean;
}

const LOSS_METRIC = "loss:sum";

export function encodePassRequest({ modelId, seqId, data, loss, forwardOnly }: PassRequest): Uint8Array {
  const config = lossConfigOf(loss);
  return encodeMessage({
    1: modelId,
    2: seqId,
    3: data.map((datum) => encodeDatum(datum, loss)),
    4: loss.name,
    // Older servers read the options from field 5, and newer ones from field 7.
    5: encodeMap(config, (double) => ({ double })),
    6: Number(forwardOnly),
    7: encodeMap(config, (double) => encodeMessage({ 1: { double } })),
  });
}

/** Reads only the model id and sequence number, because a request that is refused still uses up its number. */
export function decodePassPosition(bytes: Uint8Array): RequestPosition {
  return positionOf(new ProtoMessage(bytes));
}

export function decodePassRequest(bytes: Uint8Array): PassRequest {
  const request = new ProtoMessage(bytes);
  if (request.has(8)) throw invalidRequest("head_losses are not supported: a model here has one output head.");
  const config: Record<string, number> = {};
  for (const [key, entry] of request.entries(5)) config[key] = entry.number(2);
  for (const [key, entry] of request.entries(7)) {
    const value = entry.message(2);
    config[key] = value.has(1) ? value.number(1) : Number.NaN;
  }
  const loss = lossFrom(request.string(4), config);
  const data = request.messages(3).map((datum, index) => decodeDatum(datum, loss, `data[${index}]`));
  if (data.length === 0) throw invalidRequest("data is empty.");
  return { ...positionOf(request), data, loss, forwardOnly: request.number(6) !== 0 };
}

function positionOf(request: ProtoMessage): RequestPosition {
  return { modelId: request.string(1), seqId: request.number(2) };
}

/** Encodes the protocol's ForwardBackwardOutput message. */
export function encodePassResult({ logprobs, loss }: ForwardPassResult): Uint8Array {
  const record = encodeMessage({ 2: encodeMap({ logprobs }, encodeRows), 3: logprobs.length });
  return encodeMessage({
    1: "ArrayRecord",
    2: record,
    3: encodeMap({ [LOSS_METRIC]: loss }, (double) => ({ double })),
  });
}

/** The loss is undefined for SkyRL, which reports no total loss. */
export function decodePassResult(bytes: Uint8Array): { logprobs: number[][]; loss: number | undefined } {
  const output = new ProtoMessage(bytes);
  const logprobs = output.messages(2).flatMap((record) => {
    const field = record.entries(2).get("logprobs");
    return field ? decodeRows(field.message(2)) : [];
  });
  return { logprobs, loss: output.entries(3).get(LOSS_METRIC)?.number(2) };
}

type LossConfig = Readonly<Record<string, number>>;

/** Builds `loss_fn_config`. Every option is sent, because servers disagree on the defaults. */
function lossConfigOf(loss: Loss): LossConfig {
  if ("clipLow" in loss) return { clip_low_threshold: loss.clipLow, clip_high_threshold: loss.clipHigh };
  return "beta" in loss ? { beta: loss.beta } : {};
}

function lossFrom(name: string, config: LossConfig): Loss {
  const loss = namedLoss(name, config);
  const known = Object.keys(lossConfigOf(loss));
  for (const [key, value] of Object.entries(config)) {
    if (!known.includes(key)) {
      throw invalidRequest(
        `loss_fn_config.${key} is not an option of ${name}, which takes ${known.join(" and ") || "none"}.`,
      );
    }
    if (Number.isNaN(value)) throw invalidRequest(`loss_fn_config.${key} must be a number.`);
  }
  return loss;
}

function namedLoss(name: string, config: LossConfig): Loss {
  switch (name) {
    case "cross_entropy":
    case "importance_sampling":
      return { name };
    case "ppo":
    case "cispo": {
      const { clipLow, clipHigh } = DEFAULT_CLIPS[name];
      return { name, clipLow: config.clip_low_threshold ?? clipLow, clipHigh: config.clip_high_threshold ?? clipHigh };
    }
    case "dro":
      if (config.beta === undefined) throw invalidRequest('dro needs loss_fn_config={"beta": ...}.');
      return { name, beta: config.beta };
    default:
      throw invalidRequest(
        `The loss "${name}" is not supported. Use cross_entropy, importance_sampling, ppo, cispo or dro, ` +
          "or compute it with forward_backward_custom.",
      );
  }
}
