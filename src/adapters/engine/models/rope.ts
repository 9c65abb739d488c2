import { z } from "zod";

/** transformers 4 writes `rope_scaling` beside `rope_theta`; transformers 5 writes both into `rope_parameters`. */
export const ropeSchema = z.preprocess(
  (raw: Record<string, unknown>) => ({ ...raw, rope_type: raw.rope_type ?? raw.type ?? "default" }),
  z
    .discriminatedUnion("rope_type", [
      z.object({ rope_type: z.literal("default") }),
      z.object({ rope_type: z.literal("linear"), factor: z.number() }),
      z.object({
        rope_type: z.literal("llama3"),
        factor: z.number(),
        low_freq_factor: z.number(),
        high_freq_factor: z.number(),
        original_max_position_embeddings: z.number(),
      }),
    ])
    .and(z.object({ rope_theta: z.number().optional() })),
);

type RopeConfig = z.infer<typeof ropeSchema>;

/** Returns the radians per position for each channel pair, rounded to float32 wherever transformers rounds. */
export function rotaryFrequencies(headWidth: number, theta: number, rope: RopeConfig | null | undefined): number[] {
  return Array.from({ length: headWidth / 2 }, (_, pair) => {
    const frequency = Math.fround(1 / Math.fround((rope?.rope_theta ?? theta) ** Math.fround((2 * pair) / headWidth)));
    return Math.fround(rope ? scaleFrequency(frequency, rope) : frequency);
  });
}

function scaleFrequency(frequency: number, rope: RopeConfig): number {
  if (rope.rope_type === "default") return frequency;
  if (rope.rope_type === "linear") return frequency / rope.factor;
  // Llama 3 scales wavelengths longer than its original context, keeps short ones, and interpolates in between.
  const turns = (rope.original_max_position_embeddings * frequency) / (2 * Math.PI);
  const blend = (turns - rope.low_freq_factor) / (rope.high_freq_factor - rope.low_freq_factor);
  const kept = Math.min(Math.max(blend, 0), 1);
  return frequency * (kept + (1 - kept) / rope.factor);
}
