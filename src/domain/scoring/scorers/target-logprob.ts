import { z } from "zod";
import { isChatOnly } from "../../models/pinned-model.ts";
import { specError } from "../../validation.ts";
import { defineScorer, scorerOptions } from "./scorer.ts";

/** How likely the model was to write the target, whatever it did write. Of several targets, the likeliest counts. */
export const targetLogprob = defineScorer({
  options: scorerOptions("target_logprob", {
    per_token: z.boolean().default(true).describe("The mean over the target's tokens, and not their sum"),
  }),
  needsTarget: () => true,
  scale: () => ({ min: Number.NEGATIVE_INFINITY, max: 0, pass: null }),
  check(_, { where, subject }) {
    if (subject && !isChatOnly(subject)) return;
    const why = subject ? `"${subject.provider}" offers this model only for chat` : "no model is being scored";
    const advice = "Use a model on `local` or on a provider of type tinker.";
    throw specError(where, `target_logprob needs the probabilities of given tokens, and ${why}. ${advice}`);
  },
  create:
    ({ per_token }, tools) =>
    async ({ input, targets }, signal) => {
      const totals = targets.map(async (target) => {
        const logprobs = await tools.logprobs(input, target, signal);
        const sum = logprobs.reduce((total, each) => total + each, 0);
        return per_token ? sum / logprobs.length : sum;
      });
      const value = Math.max(...(await Promise.all(totals)));
      return Number.isFinite(value) ? { value } : { value: null, reason: "The target has no finite log-probability." };
    },
});
