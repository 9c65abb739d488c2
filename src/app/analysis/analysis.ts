import { inject, injectable } from "inversify";
import type { AnalysisSpec } from "../../domain/analysis/analysis-spec.ts";
import type { OperationContext } from "../../domain/analysis/ops/operation.ts";
import { opName, optionsOf, runOperation } from "../../domain/analysis/ops/ops.ts";
import type { Inspector } from "../../ports/inspector.ts";
import type { RunStore } from "../../ports/run-store.ts";
import { Datasets } from "../data/datasets/datasets.ts";
import { Models } from "../models/models.ts";
import type { PreparedRun, RunKind } from "../runs/kinds.ts";
import type { RunContext } from "../runs/run-context.ts";
import { TOKENS } from "../tokens.ts";
import { AnalysisStore } from "./analysis-store.ts";
import { loadCases, sampleChats } from "./cases.ts";
import { resolveOutput } from "./earlier-outputs.ts";
import { type InspectableModel, loadInspectable } from "./inspectable-model.ts";
import { type AnalysisServices, prepareAnalysis } from "./prepare-analysis.ts";
import { runTrainSae } from "./train-sae.ts";

type SharedOperationContext = Pick<OperationContext, "cases" | "tokenizer" | "renderer" | "inspector" | "sampleChats">;

/** The `analysis` run kind, which runs interpretability operations, such as the logit lens, on a model. */
@injectable()
export class AnalysisKind implements RunKind<"analysis">, AnalysisServices {
  readonly name = "analysis";
  readonly idPrefix = "a";

  constructor(
    @inject(TOKENS.runStore) readonly runs: RunStore,
    @inject(Models) readonly models: Models,
    @inject(Datasets) readonly datasets: Datasets,
    @inject(AnalysisStore) readonly analyses: AnalysisStore,
  ) {}

  prepare(request: AnalysisSpec): Promise<PreparedRun<AnalysisSpec>> {
    return prepareAnalysis(request, this);
  }

  async execute(spec: AnalysisSpec, run: RunContext): Promise<Record<string, unknown>> {
    const model = await this.pinnedModel(spec.model, run);
    const cases = await loadCases(spec, model, this.datasets, run.signal);
    const inspector = await model.open(run.fetching);
    const shared: SharedOperationContext = {
      cases,
      tokenizer: model.profile.tokenizer,
      renderer: model.renderer,
      inspector,
      sampleChats: (other) => sampleChats(spec, other, model, this),
    };
    const summaries: Record<string, unknown> = {};
    try {
      for (const [index, name] of spec.ops.map(opName).entries()) {
        run.signal.throwIfAborted();
        if (!(await this.analyses.find(run.id, name))) await this.runAndSave(spec, index, shared, run);
        summaries[name] = (await this.analyses.get(run.id, name)).summary;
      }
    } finally {
      await inspector.close();
    }
    return summaries;
  }

  private async pinnedModel(name: string, run: RunContext): Promise<InspectableModel> {
    return loadInspectable(name, await run.model(name), this.models, run.fetching);
  }

  private async runAndSave(
    spec: AnalysisSpec,
    index: number,
    shared: SharedOperationContext,
    run: RunContext,
  ): Promise<void> {
    const op = spec.ops[index] as AnalysisSpec["ops"][number];
    const [name, options] = [opName(op), optionsOf(op)];
    const opened: Inspector[] = [];
    const warnings: string[] = [];
    const detail = spec.ops.length > 1 ? `${name}, ${index + 1} of ${spec.ops.length}` : name;
    const context: OperationContext = {
      ...shared,
      name,
      model: spec.model,
      runId: run.id,
      seed: spec.seed,
      signal: run.signal,
      folder: this.analyses.workFolder(run, name),
      configured: (folder) => this.analyses.configured(folder),
      warn: (message) => void warnings.push(message),
      progress: (done, total) => run.progress({ stage: "analysing", done, total, detail }),

      input: async (ref) => {
        const source = await resolveOutput(ref, { before: spec.ops.slice(0, index), from: spec.from }, this.runs);
        return this.analyses.load(source.run ?? run.id, source.name);
      },

      open: async (other) => {
        const model = await this.pinnedModel(other, run);
        const inspector = await model.open(run.fetching);
        opened.push(inspector);
        const [theirs, ours] = [model.pinned.base, (await this.pinnedModel(spec.model, run)).pinned.base];
        const sharesWeights = theirs.source === ours.source && theirs.revision === ours.revision;
        return { inspector, tokenizer: model.profile.tokenizer, sharesWeights };
      },
    };

    try {
      await context.progress(0, 0);
      const result = await (options.type === "train_sae"
        ? runTrainSae(options, context)
        : runOperation(options, context));
      for (const warning of warnings) await run.warn(warning);
      await this.analyses.save(run, { index, name, type: options.type }, result);
    } finally {
      await Promise.all(opened.map((each) => each.close()));
    }
  }
}
