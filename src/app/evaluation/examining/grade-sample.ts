import { messageSchema } from "../../../domain/chat/message.ts";
import { stripThinking } from "../../../domain/chat/think-tags.ts";
import type { RowValues } from "../../../domain/data/datasets/row.ts";
import { messageOf } from "../../../domain/errors.ts";
import { type EvalSample, targetsOf } from "../../../domain/evaluation/sample.ts";
import type { Score } from "../../../domain/scoring/score.ts";
import type { CircuitBreaker } from "../../models/calls/circuit-breaker.ts";
import type { OpenScorers } from "../../scoring/open-scorers.ts";

export interface SampleSink {
  readonly addSample: (sample: EvalSample) => Promise<void>;
  readonly signal: AbortSignal;
}

/** Scores a sample's reply, if it has one, and saves it. Resolves to the sample as it was saved. */
export type SampleGrader = (sample: EvalSample, values: RowValues, sink: SampleSink) => Promise<EvalSample>;

/** The reply has been paid for, so it is saved whatever a scorer throws. A resumed run then only scores it. */
export function sampleGrader(scorers: OpenScorers, breaker: CircuitBreaker): SampleGrader {
  return async (sample, values, { addSample, signal }) => {
    const save = (graded: EvalSample): Promise<EvalSample> => addSample(graded).then(() => graded);
    if (sample.output === null) return save(sample);
    const output = stripThinking(sample.output);
    const isCutBeforeAnswer = sample.truncated && output === "";
    let scores: Record<string, Score>;
    try {
      const input = sample.input.map((message) => messageSchema.parse(message));
      const { choices = [] } = sample;
      scores = await scorers.score(
        { input, output, targets: targetsOf(sample), choices, values },
        signal,
        isCutBeforeAnswer,
      );
    } catch (error) {
      const failed = await save({
        ...sample,
        status: "failed",
        scores: {},
        error: `The reply could not be scored: ${messageOf(error)}`,
      });
      breaker.recordFailure(error);
      return failed;
    }
    breaker.recordSuccess();
    const status = Object.values(scores).every(({ value }) => value !== null) ? "scored" : "unscored";
    return save({ ...sample, status, scores, error: null });
  };
}
