import { cannotExportGguf } from "../../../../domain/models/export.ts";
import type { Metadata } from "../../../../domain/serving/export/gguf/header.ts";
import type { Rotary } from "../../layers/positions.ts";
import { type ConfiguredRotary, rotaryOf } from "../../models/rope.ts";

/** llama.cpp's own thresholds for YaRN, which only its `mistral3` reads from the file. */
const YARN_BETAS = { fast: 32, slow: 1 };

/** What stands for a frequency of zero in a list of divisors. */
const NO_ROTATION = 1e30;

export function definitionOf(rotary: Rotary): ConfiguredRotary {
  if ("theta" in rotary) return rotary as ConfiguredRotary;
  throw new Error("A model's rotary embedding was not made by rotaryOf.");
}

/** Returns what divides each plain frequency to give the rotary embedding's own. */
export function frequencyDivisors(rotary: Rotary): number[] {
  const plain = rotaryOf(2 * rotary.frequencies.length, definitionOf(rotary).theta).frequencies;
  return rotary.frequencies.map((frequency, pair) => (frequency === 0 ? NO_ROTATION : plain[pair]! / frequency));
}

export function isPlain(rotary: Rotary): boolean {
  return frequencyDivisors(rotary).every((divisor) => divisor === 1) && (rotary.magnitude?.(0) ?? 1) === 1;
}

/** The metadata of a rotary embedding whose scaling, if it has any, goes into a tensor of divisors. */
export function unscaledRope(rotary: Rotary): Metadata {
  return {
    "rope.dimension_count": 2 * rotary.frequencies.length,
    "rope.freq_base": { float: definitionOf(rotary).theta },
  };
}

/** Whether llama.cpp has no setting for a rotary embedding's scaling, and so needs its divisors. */
export function needsDivisors(rotary: Rotary): boolean {
  const type = definitionOf(rotary).scaling?.rope_type;
  return type !== "linear" && type !== "yarn" && !isPlain(rotary);
}

/** The metadata of a rotary embedding, with its scaling if that is linear or YaRN. */
export function ropeMetadata(rotary: Rotary, { readsBetas = false } = {}): Metadata {
  const { scaling } = definitionOf(rotary);
  if (scaling?.rope_type !== "linear" && scaling?.rope_type !== "yarn") return unscaledRope(rotary);
  const scaled = {
    ...unscaledRope(rotary),
    "rope.scaling.type": scaling.rope_type,
    "rope.scaling.factor": { float: scaling.factor },
  };
  if (scaling.rope_type === "linear") return scaled;

  const [fast, slow] = [scaling.beta_fast ?? YARN_BETAS.fast, scaling.beta_slow ?? YARN_BETAS.slow];
  if (!scaling.truncate || (!readsBetas && (fast !== YARN_BETAS.fast || slow !== YARN_BETAS.slow))) {
    throw cannotExportGguf("llama.cpp cannot follow the beta_fast, beta_slow or truncate of its YaRN settings");
  }
  // llama.cpp applies the usual magnitude of YaRN by itself.
  const correction = (rotary.magnitude?.(0) ?? 1) / (1 + 0.1 * Math.log(Math.max(1, scaling.factor)));
  return {
    ...scaled,
    "rope.scaling.original_context_length": scaling.original_max_position_embeddings,
    "rope.scaling.yarn_beta_fast": { float: fast },
    "rope.scaling.yarn_beta_slow": { float: slow },
    "rope.scaling.attn_factor": correction === 1 ? undefined : { float: correction },
  };
}
