import type { EvalSpec } from "../../domain/evaluation/eval-spec.ts";
import { collect, cursorFrom, paged } from "../../domain/page.ts";
import type { Sample } from "../../domain/runs/run.ts";
import { CircuitBreaker } from "../models/calls/circuit-breaker.ts";
import type { RunView } from "../runs/run-context.ts";
import type { Toolbox } from "../runs/run-kind.ts";
import type { Hand } from "../runs/sharding/hand.ts";
import type { CircuitBreakers } from "./examining/examiner.ts";
import { openExaminer } from "./examining/examiner.ts";
import { workSoFar } from "./work-so-far.ts";

/** A sample to take. A part has them in order. */
export interface EvalItem {
  readonly index: number;
  readonly rowId: number;
}

/** It has no outputs, since it stores each sample itself: a worker that dies loses only its calls in flight. */
export async function openEvalHand(
  spec: EvalSpec,
  run: RunView,
  tools: Toolbox,
  breakers: CircuitBreakers = { model: new CircuitBreaker(), judges: new CircuitBreaker() },
): Promise<Hand<EvalItem, void>> {
  const dataset = await tools.datasets.get(spec.dataset);
  const examiner = await openExaminer(spec, run, tools, breakers);
  return {
    concurrency: spec.concurrency,
    async tasksOf(part) {
      const { items } = part;
      const ids = items.map(({ rowId }) => rowId);
      const [rows, { finished, ungraded }] = await Promise.all([
        collect(tools.datasets.scan(dataset, ids)),
        workSoFar(samplesAmong(items, run.id, tools), spec.scorers),
      ]);
      return items.map(({ index }, at) => async () => {
        const row = rows[at];
        if (!row) throw new Error(`${spec.dataset} has lost a row.`);
        if (finished.has(index)) return;
        await examiner.examine({ index, row, repeat: index % spec.repeats }, ungraded.get(index), part);
      });
    },
    close: examiner.close,
  };
}

async function* samplesAmong(items: readonly EvalItem[], run: string, { history }: Toolbox): AsyncGenerator<Sample> {
  const [first, last] = [items[0]?.index ?? 0, items.at(-1)?.index ?? 0];
  const pages = paged(
    ({ limit, cursor }) => history.samples(run, { limit: Math.min(limit, last - first + 1), cursor }),
    cursorFrom(first),
  );
  for await (const sample of pages) {
    if (sample.index > last) return;
    yield sample;
  }
}
