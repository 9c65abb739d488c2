import { z } from "zod";
import { scorerOptions } from "../../../scoring/scorers/scorer.ts";
import { meanOf } from "../../../statistics/moments.ts";
import { defineReward } from "./likelihood-reward.ts";

/** Minus the mean NLL of the tokens that the policy wrote, given what it had read. */
export const inverseLoss = defineReward({
  options: scorerOptions("inverse_loss", {
    under: z.enum(["policy", "base"]).default("policy").describe("The weights being trained, or the frozen base model"),
  }),
  needsTarget: false,
  score: (episodes, { under }, model) =>
    Promise.all(
      episodes.map(async ({ turns }) => {
        // The sampler was the policy, so its logprobs need no second pass.
        const written = turns.map((turn) => (under === "policy" ? turn.logprobs : model.base(turn)));
        return meanOf((await Promise.all(written)).flat());
      }),
    ),
});
