import { getOrCreate } from "../../../domain/collections.ts";
import { type Dataset, parseDatasetRef, pinnedRef } from "../../../domain/data/datasets/dataset.ts";
import type { PipelineInputs, PipelineSpec, StoredPipeline } from "../../../domain/data/pipelines/pipeline-spec.ts";
import {
  changesBetween,
  type OutdatedPrompt,
  outdatedPrompts,
  type StaleReason,
  summarise,
} from "../../../domain/data/pipelines/staleness.ts";
import { orUndefined, TunesmithError } from "../../../domain/errors.ts";
import type { Run } from "../../../domain/runs/run.ts";
import type { DefinitionFile } from "../../project/definition-files.ts";
import type { Datasets } from "../datasets/datasets.ts";
import type { CurrentInputs } from "./inputs.ts";
import type { LoadedPipeline } from "./named-pipelines.ts";

export interface DatasetFreshness {
  /** Why the dataset is out of date. The list is empty if the dataset is up to date. */
  readonly reasons: readonly StaleReason[];
  readonly remedies: readonly string[];
  /** The current hashes of the documents that the dataset's rows come from, directly or through other datasets. */
  readonly documents: PipelineInputs["documents"];
  /** The pipeline run whose inputs were checked. */
  readonly run?: Run<"pipeline">;
}

export interface ProjectSnapshot {
  /** Every pipeline run, newest first. */
  readonly runs: readonly Run<"pipeline">[];
  readonly files: ReadonlyMap<string, DefinitionFile<LoadedPipeline>>;
  readonly datasets: Datasets;
  inputsOf(spec: PipelineSpec): Promise<CurrentInputs>;
  howToRelease(outdated: OutdatedPrompt): Promise<string[]>;
}

const FRESH: DatasetFreshness = { reasons: [], remedies: [], documents: {} };

/** Checks whether datasets are up to date with one snapshot of the project. Each dataset is checked only once. */
export class FreshnessChecker {
  private readonly checked = new Map<string, DatasetFreshness>();
  private readonly inputs = new Map<string, Promise<CurrentInputs>>();

  constructor(private readonly project: ProjectSnapshot) {}

  /** Checks one dataset. Calls must not overlap, because a check in progress is treated as a cycle. */
  async check(dataset: Dataset): Promise<DatasetFreshness> {
    const ref = pinnedRef(dataset);
    const known = this.checked.get(ref);
    if (known) return known;
    this.checked.set(ref, FRESH);
    const freshness = await this.suggestNewerVersion(
      dataset,
      (await this.asOutput(dataset)) ?? (await this.asDerived(dataset)),
    );
    this.checked.set(ref, freshness);
    return freshness;
  }

  newest(name: string): Promise<Dataset | undefined> {
    return orUndefined(this.project.datasets.get(name), "unknown_dataset");
  }

  /** Checks a pipeline's output. If several runs gave the same version, it is fresh when any of them is. */
  private async asOutput(dataset: Dataset): Promise<DatasetFreshness | undefined> {
    const { origin } = dataset;
    const first = origin.type === "pipeline" ? origin : undefined;
    let latest: DatasetFreshness | undefined;
    for (const run of this.project.runs) {
      // After a run's failed rows are retried, its result names a newer version, so the dataset's origin is used too.
      const record = run.result?.dataset === pinnedRef(dataset) ? run.result : run.id === first?.run && first;
      if (!record) continue;
      const freshness = await this.ofRun(run, record.partial === true);
      if (freshness.reasons.length === 0) return freshness;
      latest ??= freshness;
    }
    return latest;
  }

  private async ofRun(run: Run<"pipeline">, partial: boolean): Promise<DatasetFreshness> {
    const stored = run.spec;
    const file = stored.name === undefined ? undefined : this.project.files.get(stored.name);
    const reasons: StaleReason[] = [];
    const remedies: string[] = [];
    const documents: DatasetFreshness["documents"] = {};
    if (partial) reasons.push({ kind: "partial", message: `${run.id} was a trial on ${stored.limit} source rows` });
    try {
      const spec = file ? (await file.load()).spec : await this.asSubmitted(stored, run);
      const { inputs: now, models } = await this.inputsOf(spec);
      // A pipeline that writes over its own source would otherwise never be up to date.
      const source = now.dataset && parseDatasetRef(now.dataset).name === stored.output ? null : now.dataset;
      reasons.push(...changesBetween(stored.inputs, { ...now, dataset: source }));
      const upstream = await this.ofSources(source ? [source] : []);
      reasons.push(...upstream.reasons);
      remedies.push(...upstream.remedies);
      Object.assign(documents, upstream.documents, now.documents);
      for (const outdated of outdatedPrompts(models, documents)) {
        reasons.push({ kind: "prompt", message: outdated.message });
        remedies.push(...(await this.project.howToRelease(outdated)));
      }
    } catch (error) {
      reasons.push(errorReason(error));
    }
    if (reasons.length > 0) remedies.push(await howToRerun(run, file));
    return { reasons, remedies: [...new Set(remedies)], documents, run };
  }

  /**
   * Undoes the pinning of a stored spec's source dataset, if a newer version has appeared since the run. If that
   * version already existed at submission, the user chose the older one, and it stays pinned.
   */
  private async asSubmitted(stored: StoredPipeline, run: Run<"pipeline">): Promise<PipelineSpec> {
    const newest = stored.inputs.dataset && (await this.newest(parseDatasetRef(stored.inputs.dataset).name));
    return newest && newest.created_at >= run.created_at ? { ...stored, source: { dataset: newest.name } } : stored;
  }

  private async asDerived({ name, origin }: Dataset): Promise<DatasetFreshness> {
    if (origin.type !== "derived") return FRESH;
    const sources = await this.ofSources(origin.sources.map(({ dataset }) => dataset));
    if (sources.reasons.length === 0) return sources;
    const remake = `make ${name} again, with the \`tunesmith data\` command that made it`;
    return { ...sources, remedies: [...sources.remedies, remake] };
  }

  private async ofSources(refs: readonly string[]): Promise<DatasetFreshness> {
    const reasons: StaleReason[] = [];
    const remedies: string[] = [];
    const documents: DatasetFreshness["documents"] = {};
    for (const ref of new Set(refs)) {
      const source = await this.check(await this.project.datasets.get(ref));
      Object.assign(documents, source.documents);
      if (source.reasons.length === 0) continue;
      reasons.push({ kind: "upstream", message: `its source ${ref} is out of date (${summarise(source.reasons)})` });
      remedies.push(...source.remedies);
    }
    return { reasons, remedies: [...new Set(remedies)], documents };
  }

  /** If a stale dataset has a newer version that is up to date, suggests that version instead of running again. */
  private async suggestNewerVersion(dataset: Dataset, freshness: DatasetFreshness): Promise<DatasetFreshness> {
    if (freshness.reasons.length === 0) return freshness;
    const newest = await this.project.datasets.get(dataset.name);
    if (newest.version === dataset.version || (await this.check(newest)).reasons.length > 0) return freshness;
    return { ...freshness, remedies: [`use ${pinnedRef(newest)}, which is up to date`] };
  }

  private inputsOf(spec: PipelineSpec): Promise<CurrentInputs> {
    return getOrCreate(this.inputs, JSON.stringify(spec), () => this.project.inputsOf(spec));
  }
}

async function howToRerun(run: Run<"pipeline">, file: DefinitionFile<LoadedPipeline> | undefined): Promise<string> {
  const { name, output, limit } = run.spec;
  if (!file) return `tunesmith pipeline run <the spec of ${run.id}${limit === undefined ? "" : ", without its limit"}>`;
  const spec = (await file.load().catch(() => undefined))?.spec;
  const command = `tunesmith pipeline run ${name}${spec && spec.output !== output ? ` output=${output}` : ""}`;
  return spec?.limit === undefined ? command : `take \`limit\` out of ${file.path}, then: ${command}`;
}

/** Turns a failed check into a reason for staleness, so that an unchecked dataset never counts as fresh. */
export function errorReason(error: unknown): StaleReason {
  if (error instanceof TunesmithError && error.code !== "storage_unavailable")
    return { kind: "error", message: error.message };
  throw error;
}
