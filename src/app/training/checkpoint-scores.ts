import { inject, injectable } from "inversify";
import { namedTask } from "../../domain/evaluation/eval-task.ts";
import { withoutUnreliableMeans } from "../../domain/evaluation/missing-scores.ts";
import type { Page, PageRequest } from "../../domain/page.ts";
import { isTrainingRun } from "../../domain/runs/run.ts";
import { type CheckpointEval, checkpointEvalKey } from "../../domain/training/checkpoint-evals.ts";
import type { RunStore } from "../../ports/run-store.ts";
import { Runs } from "../runs/runs.ts";
import { TOKENS } from "../tokens.ts";

@injectable()
export class CheckpointScores {
  constructor(
    @inject(Runs) private readonly runs: Runs,
    @inject(TOKENS.runStore) private readonly store: RunStore,
  ) {}

  /** The eval runs of one page of a training run's checkpoints, by step. */
  async list(id: string, page: PageRequest): Promise<Page<CheckpointEval>> {
    const trained = await this.runs.get(id);
    const tasks = (isTrainingRun(trained) && trained.spec.evals?.map(namedTask)) || [];
    const { data: checkpoints, next_cursor } = await this.store.checkpoints(id, page);
    const data: CheckpointEval[] = [];
    for (const { step, model } of checkpoints) {
      for (const { name } of tasks) {
        const run = (await this.store.findByRequest(checkpointEvalKey(model, name)))?.run;
        if (run?.kind !== "eval") continue;
        const scores = run.result && withoutUnreliableMeans(run.result).scores;
        data.push({ step, model, eval: name, run: run.id, status: run.status, scores });
      }
    }
    return { data, next_cursor };
  }
}
