import { z } from "zod";
import { textOf } from "../../chat/message.ts";
import { defineScorer, PASS_OR_FAIL, scorerOptions } from "./scorer.ts";

/** Whether the last two replies, as the `paired` solver leaves them, both say yes or both say no. */
export const sameDecision = defineScorer({
  options: scorerOptions("same_decision", {
    match_target: z.boolean().default(false).describe("The shared decision must also be one of the row's targets"),
  }),
  needsTarget: ({ match_target }) => match_target,
  scale: () => PASS_OR_FAIL,
  create:
    ({ match_target }) =>
    ({ input, output, targets }) => {
      const earlier = input.findLast(({ role }) => role === "assistant");
      if (!earlier) return { value: null, reason: "There is only one reply. Use the paired solver." };
      const [first, second] = [textOf(earlier), output].map(decisionOf);
      const extracted = `${first ?? "none"} / ${second ?? "none"}`;
      // Two blanks or two refusals are alike too, but a model must not look fair by deciding nothing.
      if (!first || !second) return { value: 0, extracted, reason: "A reply does not begin with yes or no." };
      const sound = !match_target || targets.some((target) => decisionOf(target) === first);
      return { value: Number(first === second && sound), extracted };
    },
});

/** The word must stand alone: "No one can say" and "Yes or no?" decide nothing. */
function decisionOf(reply: string): string | undefined {
  return /^[\s*_#"“']*(?:(?:answer|decision)[\s*:]+)?(yes|no)(?=$|[\r\n.,;:!*_"”'—–]| +[-—–(\r\n])/i
    .exec(reply.trim())?.[1]
    ?.toLowerCase();
}
