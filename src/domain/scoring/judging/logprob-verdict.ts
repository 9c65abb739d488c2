import type { Message } from "../../chat/message.ts";
import { sum } from "../../statistics/moments.ts";
import { singleGradePrompt } from "./judge-prompt.ts";
import { criteriaOf, gradeRange, type Rubric } from "./rubric-options.ts";
import type { Judgment } from "./verdict.ts";

/** Returns the judge's log-probability for each token of a reply, including the stop token. */
type ReplyLogprobs = (messages: readonly Message[], reply: string) => Promise<readonly number[]>;

/**
 * Computes a verdict without generating text. Each grade is the mean of the allowed grades, weighted by the judge's
 * probability of replying with each one. This works even for a model that is too small to follow an output format.
 */
export async function verdictFromLogprobs(
  rubric: Rubric,
  gradedText: string,
  logprobsOf: ReplyLogprobs,
): Promise<Judgment> {
  const allowed = allowedGrades(rubric);
  const marks: Record<string, number> = {};
  const reasons: string[] = [];
  let weighted = 0;
  let weights = 0;
  for (const { name, weight } of criteriaOf(rubric)) {
    const messages = singleGradePrompt(rubric, gradedText, name);
    const totals = await Promise.all(allowed.map(async ([mark]) => sum(await logprobsOf(messages, mark))));
    const likeliest = Math.max(...totals);
    if (!Number.isFinite(likeliest)) {
      return { score: null, marks: {}, reason: `The judge gives no ${name} a finite log-probability.`, text: "" };
    }
    const odds = totals.map((each) => Math.exp(each - likeliest));
    const shares = odds.map((each) => each / sum(odds));
    const mark = sum(allowed.map(([, value], i) => value * (shares[i] ?? 0)));
    marks[name] = mark;
    reasons.push(`${name}: ${allowed.map(([text], i) => `${text} ${Math.round(100 * (shares[i] ?? 0))}%`).join(", ")}`);
    weighted += weight * mark;
    weights += weight;
  }
  return { score: weighted / weights, marks, reason: reasons.join("; "), text: "" };
}

function allowedGrades(rubric: Rubric): [text: string, value: number][] {
  if (rubric.grades) return Object.entries(rubric.grades);
  const [worst, best] = gradeRange(rubric);
  return Array.from({ length: best - worst + 1 }, (_, i) => [String(worst + i), worst + i]);
}
