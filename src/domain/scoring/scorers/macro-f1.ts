import { z } from "zod";
import { type KeyCounts, toMatchCounts } from "../../statistics/corpus.ts";
import { MACRO_F1 } from "../matching/f1.ts";
import { defineScorer, scorerOptions } from "./scorer.ts";
import { plainText } from "./text.ts";

/** The most characters in a class's name. A longer reply cannot be a class, and so need not be remembered. */
export const MAX_CLASS_LENGTH = 200;

/** Scores a row as `exact` does, and the corpus by the mean F1 of the classes. */
export const macroF1 = defineScorer({
  options: scorerOptions("macro_f1", { case_sensitive: z.boolean().default(false) }),
  needsTarget: () => true,
  corpus: MACRO_F1,
  create:
    ({ case_sensitive }) =>
    ({ output, targets }) => {
      const given = plainText(output, case_sensitive);
      const accepted = targets.map((target) => plainText(target, case_sensitive));
      const value = Number(accepted.includes(given));
      const wanted = value === 1 ? given : (accepted[0] as string);
      if (accepted.some(({ length }) => length > MAX_CLASS_LENGTH)) {
        return { value: null, reason: `The target has over ${MAX_CLASS_LENGTH} characters, so it is not a class.` };
      }
      const extracted = given !== "" && given.length <= MAX_CLASS_LENGTH ? given : null;
      const counts = new Map<string, KeyCounts>([[wanted, { matched: value, given: value, wanted: 1 }]]);
      if (value === 0 && extracted !== null) counts.set(extracted, { matched: 0, given: 1, wanted: 0 });
      return { value, extracted, counts: toMatchCounts(counts) };
    },
});
