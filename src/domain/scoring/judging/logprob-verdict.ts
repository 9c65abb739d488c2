import type { Message } from "../../chat/message.ts";
import { sum } from "../../statistics/moments.ts";
import { singleGradePrompt } from "./judge-prompt.ts";
import { criteriaOf, gradeRange, type Rubric } from "./rubric-options.ts";
import type { Judgment } from "./verdict.ts";

/** The log-probability of each token of the judge's reply, its end included. */
type ReplyLogprobs = (messages: readonly Message[], reply: string) => Promise<readonly number[]>;

/**
 * A verdict from a judge that writes nothing. Each mark is the mean of the allowed ones, weighted by how likely the
 * judge was to answer with just that, so a model too small to follow a form still gives one.
 */
export async function verdictFromLogprobs(rubric: Rubric, material: string, weigh: ReplyLogprobs): Promise<Judgment> {
  const allowed = allowedGrades(rubric);
  const marks: Record<string, number> = {};
  const reasons: string[] = [];
  let weighted = 0;
  let weights = 0;
  for (const { name, weight } of criteriaOf(rubric)) {
    const messages = singleGradePrompt(rubric, material, name);
    const totals = await Promise.all(allowed.map(async ([mark]) => sum(await weigh(messages, mark))));
    const likeliest = Math.max(...totals);
    if (!Number.isFinite(likeliest)) {
      return { score: null, marks: {}, reason: `The judge gives no ${name} a finite log-probability.`, text: "" };
    }
    const odds = totals.map((each) => Math.exp(each - likeliest));
    const shares = odds.map((each) => each / sum(odds));
    const mark = sum(allowed.map(([, worth], i) => worth * (shares[i] ?? 0)));
    marks[name] = mark;
    reasons.push(`${name}: ${allowed.map(([text], i) => `${text} ${Math.round(100 * (shares[i] ?? 0))}%`).join(", ")}`);
    weighted += weight * mark;
    weights += weight;
  }
  return { score: weighted / weights, marks, reason: reasons.join("; "), text: "" };
}

function allowedGrades(rubric: Rubric): [text: string, worth: number][] {
  if (rubric.grades) return Object.entries(rubric.grades);
  const [worst, best] = gradeRange(rubric);
  return Array.from({ length: best - worst + 1 }, (_, i) => [String(worst + i), worst + i]);
}
