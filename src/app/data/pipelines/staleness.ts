import { inject, injectable } from "inversify";
import { parseDatasetRef, pinnedRef } from "../../../domain/data/datasets/dataset.ts";
import {
  type OutdatedPrompt,
  type PipelineDependencies,
  type PipelineStatus,
  type StaleReason,
  stateOf,
  summarise,
  upstreamFirst,
} from "../../../domain/data/pipelines/staleness.ts";
import { embeddersOf, modelsOf } from "../../../domain/data/pipelines/steps/steps.ts";
import { DEV_VERSION, familyOf, RELEASE_ALIAS } from "../../../domain/models/prompts.ts";
import { listAll } from "../../../domain/page.ts";
import { specError } from "../../../domain/validation.ts";
import type { ReleaseStore } from "../../../ports/release-store.ts";
import type { RunStore } from "../../../ports/run-store.ts";
import { ModelNames } from "../../models/model-names.ts";
import { Prompts } from "../../models/prompts.ts";
import type { DefinitionFile } from "../../project/definition-files.ts";
import { TOKENS } from "../../tokens.ts";
import { Datasets } from "../datasets/datasets.ts";
import { errorReason, FreshnessChecker, type ProjectSnapshot } from "./freshness-checker.ts";
import { InputResolver } from "./inputs.ts";
import { type LoadedPipeline, NamedPipelines } from "./named-pipelines.ts";

/** Finds the datasets that are out of date with the project's pipelines, documents and models, and explains why. */
@injectable()
export class PipelineStaleness {
  constructor(
    @inject(TOKENS.runStore) private readonly runs: RunStore,
    @inject(TOKENS.releaseStore) private readonly releases: ReleaseStore,
    @inject(Datasets) private readonly datasets: Datasets,
    @inject(ModelNames) private readonly names: ModelNames,
    @inject(NamedPipelines) private readonly pipelines: NamedPipelines,
    @inject(Prompts) private readonly prompts: Prompts,
    @inject(InputResolver) private readonly inputs: InputResolver,
  ) {}

  /** Returns the status of each project pipeline and each other unarchived output, upstream ones first. */
  async status(): Promise<PipelineStatus[]> {
    const project = await this.snapshot();
    const checker = new FreshnessChecker(project);
    const entries: { status: PipelineStatus; output: string | null; source: string | null }[] = [];
    const add = (status: PipelineStatus, source?: string | null): void => {
      entries.push({ status, output: status.output, source: source ? parseDatasetRef(source).name : null });
    };
    for (const [name, file] of project.files) {
      const status = await this.ofFile(checker, name, file);
      add(status, status.depends_on?.dataset);
    }
    for (const run of project.runs) {
      const { name = null, output, source } = run.spec;
      if (run.archived || entries.some((entry) => entry.output === output)) continue;
      const found = await ofOutput(checker, output);
      if (found) add({ name, file: null, output, ...found, depends_on: null }, source.dataset);
    }
    return upstreamFirst(entries).map(({ status }) => status);
  }

  /** Refuses to train on a stale or partial dataset. With `allowStale`, it returns a warning for the run instead. */
  async checkForTraining(ref: string, allowStale = false): Promise<string[]> {
    const dataset = await this.datasets.get(ref);
    const { reasons, remedies } = await new FreshnessChecker(await this.snapshot()).check(dataset);
    if (reasons.length === 0) return [];
    const fault = `${pinnedRef(dataset)} is ${stateOf(reasons)}: ${summarise(reasons).replace(/\.$/, "")}.`;
    if (allowStale) return [fault];
    const allow = "Or train on it as it is, with `allow_stale: true` or --allow-stale.";
    throw specError("dataset", [`${fault} To mend that:`, ...remedies.map((each) => `  ${each}`), allow].join("\n"));
  }

  private async snapshot(): Promise<ProjectSnapshot> {
    const runs = await listAll((page) => this.runs.list({ kind: "pipeline" }, page));
    return {
      runs: runs.filter((run) => run.kind === "pipeline"),
      files: await this.pipelines.files(),
      datasets: this.datasets,
      inputsOf: (spec) => this.inputs.current(spec),
      howToRelease: (outdated) => this.howToRelease(outdated),
    };
  }

  private async howToRelease({ model, prompt }: OutdatedPrompt): Promise<string[]> {
    const family = familyOf(prompt.name);
    const taken = (await this.releases.list()).flatMap(({ name, version }) => (name === family ? version : []));
    let next = taken.length + 1;
    while (taken.includes(`v${next}`)) next++;
    const release = `tunesmith prompts release ${family} v${next}`;
    if (this.names.entry(model)?.prompt?.endsWith(`@${RELEASE_ALIAS}`)) return [release];
    return [release, `set models.${model}.prompt to ${prompt.name}@v${next} in the config, and restart any server`];
  }

  private async ofFile(
    checker: FreshnessChecker,
    name: string,
    file: DefinitionFile<LoadedPipeline>,
  ): Promise<PipelineStatus> {
    const unrun = { name, file: file.path, dataset: null, run: null, remedies: [`tunesmith pipeline run ${name}`] };
    let output: string | null = null;
    try {
      const pipeline = await file.load();
      output = pipeline.spec.output;
      const depends_on = await this.dependenciesOf(pipeline);
      const reasons: StaleReason[] = [{ kind: "never_run", message: `no run has written ${output}` }];
      return { ...unrun, output, state: "never_run", reasons, depends_on, ...(await ofOutput(checker, output)) };
    } catch (error) {
      return { ...unrun, output, state: "stale", reasons: [errorReason(error)], depends_on: null };
    }
  }

  private async dependenciesOf({ spec: { source, steps }, files }: LoadedPipeline): Promise<PipelineDependencies> {
    const models = [...modelsOf(steps), ...embeddersOf(steps)].filter((name) => this.names.entry(name));
    const prompts = await Promise.all(models.map((name) => this.promptFiles(name)));
    const paths = [...files, ...(source.documents ?? []), ...prompts.flat()];
    return { files: [...new Set(paths)], models, dataset: source.dataset ?? null };
  }

  /** Returns the files that a model's prompt depends on. A released version never changes, so it has none. */
  private async promptFiles(model: string): Promise<string[]> {
    const ref = this.names.entry(model)?.prompt;
    if (ref === undefined) return [];
    const { name, version, template, documents } = await this.prompts.pin(ref, `models.${model}.prompt`);
    if (version === DEV_VERSION) return [template, ...Object.keys(documents)];
    return ref.endsWith(`@${RELEASE_ALIAS}`) ? [this.releases.aliasPath(familyOf(name))] : [];
  }
}

type OutputStatus = Pick<PipelineStatus, "dataset" | "run" | "state" | "reasons" | "remedies">;

/** Returns the status of a dataset's newest version, or undefined if no pipeline made that version. */
async function ofOutput(checker: FreshnessChecker, output: string): Promise<OutputStatus | undefined> {
  const dataset = await checker.newest(output);
  const freshness = dataset && (await checker.check(dataset));
  if (!dataset || !freshness?.run) return undefined;
  const { run, reasons, remedies } = freshness;
  const state = stateOf(reasons);
  return { dataset: pinnedRef(dataset), run: run.id, state, reasons: [...reasons], remedies: [...remedies] };
}
