import { z } from "zod";
import { exampleSettingsSchema } from "../data/datasets/examples.ts";
import { pairColumnsSchema } from "../data/datasets/preferences.ts";
import { trainingSpecSchema } from "./training-spec.ts";

export const dpoSpecSchema = z.strictObject({
  kind: z.literal("dpo"),
  ...trainingSpecSchema.shape,
  ...exampleSettingsSchema.omit({ per_reply: true }).shape,
  columns: pairColumnsSchema.optional().describe("Not needed for chosen and rejected, or comparison and label rows"),
  beta: z.number().positive().default(0.1).describe("Higher keeps the model closer to where it started"),
});
export type DpoSpec = z.infer<typeof dpoSpecSchema>;

export type PairCounts = {
  /** The number of pairs that were trained on or held out. */
  readonly used: number;
  /** The used pairs in which `max_length` truncates a reply. The three counts below are of skipped pairs. */
  readonly cut: number;
  readonly tied: number;
  readonly identical: number;
  readonly too_long: number;
};

/** A DPO run's result. The `test_` metrics are for held-out pairs under the final weights, or null without any. */
export type DpoResult = {
  readonly model: string;
  readonly steps: number;
  /** The loss on the last batch. */
  readonly dpo_loss: number | null;
  readonly test_dpo_loss: number | null;
  readonly test_accuracy: number | null;
  readonly test_margin: number | null;
  readonly test_likelihood_accuracy: number | null;
  readonly counts: PairCounts;
};
