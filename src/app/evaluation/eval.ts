import { TunesmithError } from "../../domain/errors.ts";
import {
  type EvalRequest,
  type EvalSpec,
  evalRequestSchema,
  evalSpecSchema,
} from "../../domain/evaluation/eval-spec.ts";
import { evalSampleSchema } from "../../domain/evaluation/sample.ts";
import { Tally } from "../../domain/evaluation/tally.ts";
import type { EvalResult } from "../../domain/runs/results.ts";
import { selectRows } from "../../domain/runs/spec.ts";
import type { StoredRow } from "../../ports/dataset-store.ts";
import { Outage } from "../calls/outage.ts";
import { forEachConcurrently } from "../concurrency/for-each-concurrently.ts";
import type { RunContext } from "../runs/run-context.ts";
import type { RunKind } from "../runs/run-kind.ts";
import { Crew } from "../spreading/crew.ts";
import { type EvalItem, openEvalHand } from "./eval-hand.ts";
import { openExaminer } from "./examining/examiner.ts";
import type { Question } from "./examining/take-sample.ts";
import { prepareEval } from "./prepare-eval.ts";
import { workSoFar } from "./work-so-far.ts";

export const evaluation: RunKind<EvalRequest, EvalSpec> = {
  idPrefix: "v",
  schema: evalRequestSchema,
  prepare: prepareEval,

  async execute(stored, run, tools): Promise<EvalResult> {
    // A run that an older version stored lacks the newer keys.
    const spec = evalSpecSchema.parse(stored);
    const dataset = await tools.datasets.get(spec.dataset);
    const ids = selectRows(dataset.rows, spec);
    const total = ids.length * spec.repeats;
    // First, so that no helper of an earlier attempt adds to the samples unseen.
    await run.site?.parts.clear(run.site.attempt);
    const { finished, ungraded } = await workSoFar(run.samples());
    let done = finished.size;
    const report = (): Promise<void> => run.progress({ stage: "evaluating", done, total, detail: outage.reason });
    // If the store is failing, the next sample will say so.
    const outage: Outage = new Outage(() => report().catch(() => {}));

    if (run.site) {
      const hand = await openEvalHand(spec, run, tools, outage);
      const onProgress = (count: number): Promise<void> => {
        done = finished.size + count;
        return report();
      };
      const crew = new Crew(run.site, hand, { signal: run.signal, onProgress });
      try {
        for await (const _ of crew.map(0, itemsLeft(ids, spec.repeats, finished)));
      } finally {
        await crew.stop();
        await hand.close();
      }
    } else {
      const examiner = await openExaminer(spec, run, tools, outage);
      try {
        await report();
        await forEachConcurrently(
          remaining(tools.datasets.scan(dataset, ids), spec.repeats, finished),
          { concurrency: spec.concurrency, signal: run.signal },
          async (question, signal) => {
            await examiner.examine(question, ungraded.get(question.index), { addSample: run.addSample, signal });
            done++;
            await report();
          },
        );
      } finally {
        await examiner.close();
      }
    }
    return summarise(spec, run, total);
  },

  openHand: (stored, run, tools) => openEvalHand(evalSpecSchema.parse(stored), run, tools),

  isIncomplete: (result) => (result as EvalResult).counts.failed > 0,
};

function* itemsLeft(ids: readonly number[], repeats: number, finished: ReadonlySet<number>): Generator<EvalItem> {
  let index = 0;
  for (const rowId of ids) {
    for (let repeat = 0; repeat < repeats; repeat++, index++) {
      if (!finished.has(index)) yield { index, rowId };
    }
  }
}

async function* remaining(
  rows: AsyncIterable<StoredRow>,
  repeats: number,
  finished: ReadonlySet<number>,
): AsyncGenerator<Question> {
  let index = 0;
  for await (const row of rows) {
    for (let repeat = 0; repeat < repeats; repeat++, index++) {
      if (!finished.has(index)) yield { index, row, repeat };
    }
  }
}

/** From the stored samples, in their order, so that the result does not depend on timing or on interruptions. */
async function summarise(spec: EvalSpec, run: RunContext, total: number): Promise<EvalResult> {
  const tally = new Tally(spec);
  let firstError: string | null = null;
  for await (const stored of run.samples()) {
    const sample = evalSampleSchema.parse(stored);
    tally.add(sample);
    firstError ??= sample.error;
  }
  const result = tally.result();
  const failures = `${result.counts.failed} of ${total} samples failed. The first error: ${firstError}`;
  if (result.counts.failed === total) throw new TunesmithError("invalid_data", failures);
  await run.retract((warning) => /^\d+ of \d+ samples failed\./.test(warning));
  if (result.counts.failed > 0) await run.warn(failures);
  return result;
}
