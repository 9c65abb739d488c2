import { type AnalysisSpec, analysisSpecSchema } from "../../domain/analysis/analysis-spec.ts";
import type { OperationContext } from "../../domain/analysis/ops/operation.ts";
import { opName, optionsOf, runOperation } from "../../domain/analysis/ops/ops.ts";
import type { Inspector } from "../../ports/inspector.ts";
import type { RunContext } from "../runs/run-context.ts";
import type { RunKind, Toolbox } from "../runs/run-kind.ts";
import { loadCases } from "./cases.ts";
import { type InspectableModel, inspectable } from "./inspectable.ts";
import { prepareAnalysis } from "./prepare-analysis.ts";
import { sampleChats } from "./sample-chats.ts";
import { sourceOf } from "./sources.ts";
import { runTrainSae } from "./train-sae.ts";

/** What all of a run's operations share. */
type Subject = Pick<OperationContext, "cases" | "tokenizer" | "renderer" | "inspector" | "sampleChats">;

export const analysis: RunKind<AnalysisSpec> = {
  idPrefix: "a",
  schema: analysisSpecSchema,
  prepare: prepareAnalysis,

  async execute(stored, run, tools) {
    const spec = analysisSpecSchema.parse(stored);
    const model = await pinnedModel(spec.model, run, tools);
    const cases = await loadCases(spec, model, tools.datasets, run.signal);
    const inspector = await model.open(run.fetching);
    const subject: Subject = {
      cases,
      tokenizer: model.profile.tokenizer,
      renderer: model.renderer,
      inspector,
      sampleChats: (other) => sampleChats(spec, other, model, tools),
    };
    const summaries: Record<string, unknown> = {};
    try {
      for (const [index, name] of spec.ops.map(opName).entries()) {
        run.signal.throwIfAborted();
        if (!(await tools.analyses.find(run.id, name))) await perform(spec, index, subject, run, tools);
        summaries[name] = (await tools.analyses.get(run.id, name)).summary;
      }
    } finally {
      await inspector.close();
    }
    return summaries;
  },
};

async function pinnedModel(name: string, run: RunContext, { models }: Toolbox): Promise<InspectableModel> {
  return inspectable(name, await run.model(name), models, run.fetching);
}

async function perform(
  spec: AnalysisSpec,
  index: number,
  subject: Subject,
  run: RunContext,
  tools: Toolbox,
): Promise<void> {
  const op = spec.ops[index] as AnalysisSpec["ops"][number];
  const [name, options] = [opName(op), optionsOf(op)];
  const opened: Inspector[] = [];
  const warnings: string[] = [];
  const detail = spec.ops.length > 1 ? `${name}, ${index + 1} of ${spec.ops.length}` : name;
  const context: OperationContext = {
    ...subject,
    name,
    model: spec.model,
    runId: run.id,
    seed: spec.seed,
    signal: run.signal,
    folder: tools.analyses.workFolder(run, name),
    configured: (folder) => tools.analyses.configured(folder),
    warn: (message) => void warnings.push(message),
    progress: (done, total) => run.progress({ stage: "analysing", done, total, detail }),

    async input(ref) {
      const source = await sourceOf(ref, { before: spec.ops.slice(0, index), from: spec.from }, tools.history);
      return tools.analyses.load(source.run ?? run.id, source.name);
    },

    async open(other) {
      const model = await pinnedModel(other, run, tools);
      const inspector = await model.open(run.fetching);
      opened.push(inspector);
      const [theirs, ours] = [model.pinned.base, (await pinnedModel(spec.model, run, tools)).pinned.base];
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
    await tools.analyses.save(run, { index, name, type: options.type }, result);
  } finally {
    await Promise.all(opened.map((each) => each.close()));
  }
}
