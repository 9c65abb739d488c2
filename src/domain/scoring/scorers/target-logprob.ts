import { z } from "zod";
import { isChatOnly } from "../../models/pinned-model.ts";
import { meanOf, sum } from "../../statistics/moments.ts";
import { specError } from "../../validation.ts";
import { defineScorer, scorerOptions } from "./scorer.ts";

/** The log-probability of the target under the model, ignoring the reply. The likeliest of several targets counts. */
export const targetLogprob = defineScorer({
  options: scorerOptions("target_logprob", {
    per_token: z
      .boolean()
      .default(true)
      .describe("Average the log-probabilities of the target's tokens instead of summing them"),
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
    ({ per_token }, services) =>
    async ({ input, targets }, signal) => {
      const totals = targets.map(async (target) => {
        const logprobs = await services.logprobs(input, target, signal);
        return per_token ? meanOf(logprobs) : sum(logprobs);
      });
      const value = Math.max(...(await Promise.all(totals)));
      return Number.isFinite(value) ? { value } : { value: null, reason: "The target has no finite log-probability." };
    },
});
