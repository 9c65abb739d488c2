import { z } from "zod";
import type { Rotary } from "../layers/positions.ts";

const factor = z.number().positive();
const originalLength = z.int().positive();

/** transformers 4 writes `rope_scaling` beside `rope_theta`; transformers 5 writes both into `rope_parameters`. */
export const ropeSchema = z.preprocess(
  (raw: Record<string, unknown>) => ({ ...raw, rope_type: raw.rope_type ?? raw.type ?? "default" }),
  z
    .discriminatedUnion("rope_type", [
      z.object({ rope_type: z.literal("default") }),
      z.object({ rope_type: z.literal("linear"), factor }),
      z.object({ rope_type: z.literal("proportional"), factor: factor.default(1) }),
      z.object({
        rope_type: z.literal("llama3"),
        factor,
        low_freq_factor: z.number(),
        high_freq_factor: z.number(),
        original_max_position_embeddings: originalLength,
      }),
      z.object({
        rope_type: z.literal("yarn"),
        factor,
        original_max_position_embeddings: originalLength,
        beta_fast: factor.nullish(),
        beta_slow: factor.nullish(),
        truncate: z.boolean().default(true),
        attention_factor: factor.nullish(),
        mscale: z.number().nullish(),
        mscale_all_dim: z.number().nullish(),
      }),
    ])
    .and(
      z.object({
        rope_theta: z.number().optional(),
        partial_rotary_factor: factor.max(1).optional(),
        llama_4_scaling_beta: z.number().optional(),
      }),
    ),
);

export type RopeConfig = z.infer<typeof ropeSchema>;
type YarnConfig = Extract<RopeConfig, { rope_type: "yarn" }>;

/** A rotary embedding with the settings that it was made from, which a GGUF file states. */
export interface ConfiguredRotary extends Rotary {
  readonly theta: number;
  readonly scaling?: RopeConfig;
}

/** Returns the rotary embedding of a head's first `channels`. It rounds to float32 wherever transformers rounds. */
export function rotaryOf(channels: number, defaultTheta: number, rope?: RopeConfig | null): ConfiguredRotary {
  const theta = rope?.rope_theta ?? defaultTheta;
  const frequencies = Array.from({ length: channels / 2 }, (_, pair) => {
    const frequency = Math.fround(1 / Math.fround(theta ** Math.fround((2 * pair) / channels)));
    return Math.fround(rope ? scaleFrequency(frequency, rope, { pair, channels, theta }) : frequency);
  });
  // A config can spell the same settings in several ways, which all give this one value.
  const scaling = rope && rope.rope_type !== "default" ? { ...rope, rope_theta: theta } : undefined;
  if (rope?.rope_type !== "yarn") return { frequencies, theta, scaling };
  const magnitude = yarnMagnitude(rope);
  return { frequencies, theta, scaling, magnitude: () => magnitude };
}

function scaleFrequency(
  frequency: number,
  rope: RopeConfig,
  { pair, channels, theta }: { pair: number; channels: number; theta: number },
): number {
  // Llama 3 and YaRN scale wavelengths longer than the original context, keep short ones, and interpolate in between.
  const blended = (share: number, factor: number): number => {
    const kept = Math.min(Math.max(share, 0), 1);
    return frequency * (kept + (1 - kept) / factor);
  };
  switch (rope.rope_type) {
    case "default":
      return frequency;
    case "linear":
      return frequency / rope.factor;
    case "proportional":
      return pair < Math.floor(((rope.partial_rotary_factor ?? 1) * channels) / 2) ? frequency / rope.factor : 0;
    case "llama3": {
      const turns = (rope.original_max_position_embeddings * frequency) / (2 * Math.PI);
      return blended((turns - rope.low_freq_factor) / (rope.high_freq_factor - rope.low_freq_factor), rope.factor);
    }
    case "yarn": {
      const pairThatTurns = (turns: number, round: (x: number) => number): number => {
        const exact =
          (channels / 2) * (Math.log(rope.original_max_position_embeddings / (2 * Math.PI * turns)) / Math.log(theta));
        return rope.truncate ? round(exact) : exact;
      };
      const lastKept = Math.max(pairThatTurns(rope.beta_fast ?? 32, Math.floor), 0);
      const firstScaled = Math.min(pairThatTurns(rope.beta_slow ?? 1, Math.ceil), channels - 1);
      return blended(1 - (pair - lastKept) / (firstScaled - lastKept || 0.001), rope.factor);
    }
  }
}

/** YaRN lengthens queries and keys, to keep attention as sharp over a longer context (equation 21 of its paper). */
function yarnMagnitude({ factor, attention_factor, mscale, mscale_all_dim }: YarnConfig): number {
  const magnitude = (weight: number): number => 1 + 0.1 * weight * Math.log(Math.max(factor, 1));
  return attention_factor ?? (mscale && mscale_all_dim ? magnitude(mscale) / magnitude(mscale_all_dim) : magnitude(1));
}
