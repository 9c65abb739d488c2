import { findProducer, type OperationScope, parseSource } from "../../domain/analysis/inputs.ts";
import type { OutputRef } from "../../domain/analysis/ops/operation.ts";
import type { OpSpec } from "../../domain/analysis/ops/ops.ts";
import { invalidSpec } from "../../domain/validation.ts";
import type { RunStore } from "../../ports/run-store.ts";

type RunFinder = Pick<RunStore, "find">;

export async function earlierRun(id: string, runs: RunFinder): Promise<OperationScope> {
  const run = await runs.find(id);
  if (run?.kind === "analysis") return { run: id, ops: run.spec.ops };
  const fault = run ? `${id} is a run of kind ${run.kind}` : `there is no run "${id}"`;
  throw invalidSpec(`${fault}. Name one from \`tunesmith analysis list\`.`);
}

/** Finds an output's producer from specs alone. Specs never change, so a run uses what was checked at submission. */
export async function resolveOutput(
  ref: OutputRef,
  { before, from }: { before: readonly OpSpec[]; from: string | undefined },
  runs: RunFinder,
): Promise<{ run?: string; name: string }> {
  const { run } = parseSource(ref.from);
  if (run !== undefined) return findProducer(ref, [await earlierRun(run, runs)]);
  return findProducer(ref, [{ ops: before }, ...(from === undefined ? [] : [await earlierRun(from, runs)])]);
}
