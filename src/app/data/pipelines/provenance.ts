import { inject, injectable } from "inversify";
import { type Dataset, pinnedRef } from "../../../domain/data/datasets/dataset.ts";
import {
  type PipelineRow,
  type PipelineRowStatus,
  pipelineRowSchema,
  type RowProvenance,
} from "../../../domain/data/pipelines/row.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import { cursorFrom, type Page, type PageRequest, pageByIndex, paged } from "../../../domain/page.ts";
import type { Run } from "../../../domain/runs/run.ts";
import type { RunStore } from "../../../ports/run-store.ts";
import { TOKENS } from "../../tokens.ts";
import { Datasets } from "../datasets/datasets.ts";

/** Looks up the run, the source row and the model calls that produced a pipeline's rows. */
@injectable()
export class PipelineProvenance {
  constructor(
    @inject(TOKENS.runStore) private readonly store: RunStore,
    @inject(Datasets) private readonly datasets: Datasets,
  ) {}

  /** Returns the newest run that made this version, preferring full runs. `origin` names only the first run. */
  async runOf(dataset: Dataset): Promise<Run | undefined> {
    let trial: Run | undefined;
    for await (const run of paged((page) => this.store.list({ kind: "pipeline", status: "succeeded" }, page))) {
      if (run.result?.dataset !== pinnedRef(dataset)) continue;
      if (!run.result.partial) return run;
      trial ??= run;
    }
    return trial;
  }

  async ofRow(ref: string, id: number): Promise<RowProvenance> {
    const dataset = await this.datasets.get(ref);
    if (id >= dataset.rows) throw new TunesmithError("not_found", `${ref} has rows 0 to ${dataset.rows - 1}.`);
    const run = await this.runOf(dataset);
    if (run) {
      // A row's index in its run is never less than its id in the output.
      for await (const row of this.stored(run.id, cursorFrom(id))) {
        if (row.output_row === id) return { run: run.id, ...row };
      }
    }
    const { origin } = dataset;
    const why = origin.type === "pipeline" ? `Run ${origin.run} has been resumed since` : "No pipeline wrote it";
    throw new TunesmithError("not_found", `There is no record of how ${pinnedRef(dataset)} was made. ${why}.`);
  }

  async rows(id: string, status: PipelineRowStatus | undefined, page: PageRequest): Promise<Page<PipelineRow>> {
    if ((await this.store.find(id))?.kind !== "pipeline") {
      throw new TunesmithError("not_found", `There is no pipeline run "${id}". GET /v1/runs?kind=pipeline lists them.`);
    }
    return pageByIndex(
      this.stored(id, page.cursor),
      page.limit,
      (row) => status === undefined || row.status === status,
    );
  }

  private async *stored(id: string, cursor?: string): AsyncGenerator<PipelineRow> {
    for await (const sample of paged((page) => this.store.samples(id, page), cursor)) {
      yield pipelineRowSchema.parse(sample);
    }
  }
}
