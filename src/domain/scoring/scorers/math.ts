import { z } from "zod";
import { boxedAnswer, MAX_ANSWER_LENGTH, markedAnswers } from "../extraction/answer-markers.ts";
import { concludingText } from "../extraction/concluding-text.ts";
import { lastQuestion, trimInventedQuestions } from "../extraction/invented-questions.ts";
import { withoutNegatedNumbers } from "../extraction/negation.ts";
import { equivalent } from "../latex/equivalent.ts";
import { LETTER_UNIT, typedUnit } from "../latex/units.ts";
import type { Score } from "../score.ts";
import { defineScorer, scorerOptions, timeLimitSchema } from "./scorer.ts";

/** Matches a LaTeX formula with its delimiters. A dollar sign before a digit starts a price and closes no formula. */
const TYPESET = /(?<!\\)\$\$?((?:\\.|[^$\\])+)\$\$?(?!\d)|\\[([](.+?)\\[)\]]/gs;
const IN_PROSE = new RegExp(
  String.raw`${TYPESET.source}|[^\s\d$]*\d\S*(?: (?:dozen|hundred|thousand|[mb]illion|trillion))?(?:(?<=\d|llion|sand) ${typedUnit(LETTER_UNIT)})?`,
  "gs",
);
const CLAUSE_END = /\.\s|,? \(?(?:since|because|which|where)\b/;
const PROSE = /(?<![\\a-z])[a-z]{2,} [a-z]{2,}|^[a-z]{3,}:? /i;
/** A `\boxed{` that could not be parsed means that the reply was truncated, so earlier text is not its answer. */
const CUT_BOX = /\\boxed\s*\{/;

export const math = defineScorer({
  options: scorerOptions("math", {
    simplified: z.boolean().default(true).describe("Refuse unfinished answers: 2+3 for 5, or 2/4 for 1/2"),
    timeout_ms: timeLimitSchema,
  }),
  needsTarget: () => true,
  create:
    ({ simplified, timeout_ms }, services) =>
    async ({ input, output, targets }, signal) =>
      (await services.runInPool(gradeMath, [simplified, output, lastQuestion(input), targets], {
        timeoutMs: timeout_ms,
        signal,
      })) ?? {
        // A timeout scores 0 and not null, or a model in training could avoid a low reward with a huge expression.
        value: 0,
        extracted: null,
        reason: `The answer could not be checked in ${timeout_ms} ms.`,
      },
});

export function gradeMath(simplified: boolean, output: string, question: string, targets: readonly string[]): Score {
  const own = trimInventedQuestions(output, question);
  const reply = boxedAnswer(own) ? own : withoutNegatedNumbers(own);
  const unmarked = CUT_BOX.test(reply) ? "" : concludingText(reply, question);
  const extracted = markedFormula(reply) ?? formulasIn(unmarked).at(-1);
  if (!extracted) return { value: 0, extracted: null, reason: "The reply holds no answer." };
  const right = targets.some((target) => equivalent(extracted, markedFormula(target) ?? target, { simplified }));
  return { value: Number(right), extracted };
}

function markedFormula(text: string): string | null {
  const boxed = boxedAnswer(text);
  if (boxed) return boxed;
  const [marked = ""] = markedAnswers(text);
  return formulasIn(marked.split(CLAUSE_END, 1)[0] ?? "")[0] ?? null;
}

/** Finds formulas: the whole text if it has no prose, and otherwise its LaTeX spans and its words with digits. */
function formulasIn(written: string): string[] {
  if (CUT_BOX.test(written)) return [];
  const text = written
    .trim()
    .replace(/^\*\*|\*\*\.?$/g, "")
    .slice(-MAX_ANSWER_LENGTH);
  const outside = text.replace(TYPESET, "").replace(/\\(?:text|mbox)\s*\{[^{}]*\}|\b(?:and|or)\b/g, "");
  if (!PROSE.test(outside)) return text ? [text] : [];
  const found = Array.from(text.matchAll(IN_PROSE), ([word, dollars, brackets]) => dollars ?? brackets ?? word);
  if (found.length > 0) return found.map((formula) => formula.replace(/^\*\*|[*.,;:!?]+$/g, ""));
  return text.split(/\s+/).length < 5 ? [text] : [];
}
