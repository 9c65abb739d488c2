import { requireColumns } from "../../data/datasets/columns.ts";
import { hasCode } from "../../errors.ts";
import { totalCost } from "../../models/calls/usage.ts";
import { isChatOnly } from "../../models/pinned-model.ts";
import { meanOf } from "../../statistics/moments.ts";
import { specError } from "../../validation.ts";
import { judgePrompt, textToGrade } from "../judging/judge-prompt.ts";
import { gradeRange, judgeGeneration, type Rubric, rubricOptionsSchema } from "../judging/rubric-options.ts";
import { type JudgeVerdict, readVerdict, verdictFromLogprobs } from "../judging/verdict.ts";
import type { Score } from "../score.ts";
import { defineScorer, type JudgeRequest, PASS_OR_FAIL, type ScorerServices } from "./scorer.ts";

/** Tolerance for rounding, which can leave a weighted mean just below a threshold that it should equal. */
const SLACK = 1e-9;

export const rubric = defineScorer({
  options: rubricOptionsSchema,
  needsTarget: () => false,
  scale: ({ threshold, grades }) => (threshold !== undefined || grades ? PASS_OR_FAIL : { min: 0, max: 1, pass: null }),
  async check(options, { where, columns, pinJudge, warn }) {
    const judge = await pinJudge(options.model, `${where}.model`);
    if (columns) requireColumns(`${where}.columns`, options.columns, columns);
    if (options.format === "logprobs" && isChatOnly(judge)) {
      const why = `"${judge.provider}" offers this judge only for chat, without the probabilities of given tokens.`;
      throw specError(`${where}.format`, `${why} Use xml or json, or a judge on \`local\` or Tinker.`);
    }
    if (options.judgments > 1 && judgeGeneration(judge, options.generation).temperature === 0) {
      warn(`At temperature 0 every judgment is the same. Raise ${where}.generation.temperature.`);
    }
  },
  create: (options, services) => async (answer, signal) => {
    const gradedText = textToGrade(options, answer);
    const { model, format } = options;
    try {
      if (format === "logprobs" || (format === "auto" && !(await services.onlyChats(model)))) {
        const verdict = verdictFromLogprobs(options, gradedText, (chat, mark) =>
          services.logprobs(chat, mark, signal, model),
        );
        return combine(options, [await verdict]);
      }
      return await askForVerdicts(options, gradedText, (request) => services.judge(request, signal));
    } catch (error) {
      // The judge rejected this sample, for example as too long. Unlike a provider failure, a retry would not help.
      if (!hasCode(error, "invalid_data", "invalid_request")) throw error;
      return { value: null, reason: `The judge could not take this sample: ${error.message}` };
    }
  },
});

/** Asks the judge for written verdicts, and combines them into a score. */
export async function askForVerdicts(
  options: Rubric,
  gradedText: string,
  judge: (request: JudgeRequest) => ReturnType<ScorerServices["judge"]>,
): Promise<Score> {
  const request = { model: options.model, messages: judgePrompt(options, gradedText), generation: options.generation };
  const replies = await Promise.all(
    Array.from({ length: options.judgments }, (_, draw) => judge({ ...request, draw })),
  );
  const judgments = replies.map((reply) => readVerdict(options, reply, gradedText));
  return { ...combine(options, judgments), cost: totalCost(replies) };
}

/** Averages the judgments into a score. A judgment that could not be parsed is left out, not counted as a low grade. */
function combine(options: Rubric, judgments: readonly JudgeVerdict[]): Score {
  const scores = judgments.flatMap(({ score }) => score ?? []);
  if (scores.length === 0) return { value: null, reason: judgments[0]?.reason, details: { score: null, judgments } };
  const score = meanOf(scores);
  const [worst, best] = gradeRange(options);
  const share = Math.round((score - worst) / (best - worst) / SLACK) / Math.round(1 / SLACK);
  return {
    value: options.threshold === undefined ? share : Number(score >= options.threshold - SLACK),
    reason: judgments.find((judgment) => judgment.score !== null)?.reason,
    details: { score, judgments },
  };
}
