import { whenEventLoopIsFree } from "../../event-loop.ts";
import type { Score } from "../score.ts";
import type { Answer, Scorer, ScorerServices } from "./scorer.ts";

/** The parts of an answer that are compared with each other. */
export type ComparedTexts = Pick<Answer, "output" | "targets" | "tool_calls" | "target_calls">;

/** Texts of up to this many characters in all take a few milliseconds at worst. */
const MAX_INLINE_SIZE = 4000;
const TIMEOUT_MS = 30_000;

/** Makes a scorer that grades short texts in this process, and long ones in the process pool. */
export function pooledIfLong<Options>(
  grade: (options: Options, texts: ComparedTexts) => Score,
): (options: Options, services: ScorerServices) => Scorer {
  return (options, services) =>
    async ({ output, targets, tool_calls, target_calls }, signal) => {
      const texts = { output, targets, tool_calls, target_calls };
      const replySize = output.length + (tool_calls ? JSON.stringify(tool_calls).length : 0);
      const size = targets.reduce((total, target) => total + replySize + target.length, 0);
      if (size <= MAX_INLINE_SIZE) return whenEventLoopIsFree(() => grade(options, texts));
      const score = await services.runInPool(grade, [options, texts], { timeoutMs: TIMEOUT_MS, signal });
      return score ?? { value: null, reason: `Comparing the texts took over ${TIMEOUT_MS / 1000} s. Shorten them.` };
    };
}

/** The highest of the scores against each target, or the first of those that tie. */
export function bestScore(scores: readonly (Score & { value: number })[]): Score {
  return scores.reduce((best, score) => (score.value > best.value ? score : best));
}
