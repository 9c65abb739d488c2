import type { Datum } from "../../../domain/training/datum.ts";
import type { Loss } from "../../../domain/training/loss.ts";
import { encodeMap, encodeMessage, invalidRequest, type ProtoMessage } from "./protobuf.ts";
import { DTYPE, decodeVector, encodeVector, pack, unpack } from "./tensors.ts";

export function encodeDatum({ input, targets, weights, sampledLogprobs }: Datum, loss: Loss): Uint8Array {
  const inputs: Record<string, Uint8Array> = { target_tokens: encodeVector(targets, "int64") };
  if (loss.name === "cross_entropy") {
    inputs.weights = encodeVector(weights, "float32");
  } else {
    if (!sampledLogprobs) throw invalidRequest(`${loss.name} needs the sampler's logprobs with each datum.`);
    inputs.logprobs = encodeVector(sampledLogprobs, "float32");
    inputs.advantages = encodeVector(weights, "float32");
  }
  const chunk = encodeMessage({ 1: encodeMessage({ 1: pack(input, "int32") }) });
  return encodeMessage({ 1: chunk, 2: encodeMap(inputs, (tensor) => tensor) });
}

/** Fields 3 and 4 of a datum only say where its tokens came from, and are ignored. */
export function decodeDatum(datum: ProtoMessage, loss: Loss, where: string): Datum {
  const input = datum.messages(1).flatMap((chunk) => {
    if (!chunk.has(1)) throw invalidRequest(`${where}.model_input has an image or audio. Only text is supported.`);
    return unpack(chunk.message(1).bytes(1), DTYPE.int32);
  });
  if (input.length === 0) throw invalidRequest(`${where}.model_input has no tokens.`);

  const given = datum.entries(2);
  const needed = ["target_tokens", ...(loss.name === "cross_entropy" ? ["weights"] : ["advantages", "logprobs"])];
  if (given.size !== needed.length || !needed.every((name) => given.has(name))) {
    const names = [...given.keys()].sort().join(", ") || "nothing";
    throw invalidRequest(`${where}.loss_fn_inputs has ${names}, but ${loss.name} takes ${needed.join(", ")}.`);
  }
  const [targets = [], weights = [], sampledLogprobs] = needed.map((name) => {
    const place = `${where}.loss_fn_inputs.${name}`;
    const values = decodeVector((given.get(name) as ProtoMessage).message(2), place);
    if (values.length !== input.length) {
      throw invalidRequest(`${place} has ${values.length} values, but model_input has ${input.length} tokens.`);
    }
    if (!values.every(Number.isFinite)) throw invalidRequest(`${place} has a value that is not a finite number.`);
    return values;
  });
  if (!targets.every(Number.isInteger)) throw invalidRequest(`${where}.loss_fn_inputs.target_tokens must be integers.`);
  return { input, targets, weights, ...(sampledLogprobs && { sampledLogprobs }) };
}

/**
 * A datum's size as the official SDK counts it when it splits a batch: 4 bytes for each input token, plus its tensors.
 */
export function datumBytes({ input }: Datum, loss: Loss): number {
  return input.length * (4 + 8 + (loss.name === "cross_entropy" ? 4 : 8));
}
