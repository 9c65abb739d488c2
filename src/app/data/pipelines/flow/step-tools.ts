import type { StoredPipeline } from "../../../../domain/data/pipelines/pipeline-spec.ts";
import type { StepTools } from "../../../../domain/data/pipelines/steps/step.ts";
import type { RunView } from "../../../runs/run-context.ts";
import type { Toolbox } from "../../../runs/run-kind.ts";

/** What a run's steps may use besides its chat models. */
export async function stepTools(spec: StoredPipeline, run: RunView, tools: Toolbox): Promise<StepTools> {
  const { embeddings } = tools;
  const terms = { ...run.fetching, runId: run.id, maxCost: spec.max_cost };
  return {
    seed: spec.seed,
    signal: run.signal,
    customSteps: await tools.pipelines.codeOf(spec),
    async embed(name, texts) {
      const pinned = spec.inputs.embedders?.[name];
      if (!pinned) throw new Error(`A step embedded with "${name}", which it does not list among its embedders.`);
      return (await embeddings.embed(pinned, texts, terms)).vectors;
    },
    search(settings, text) {
      const revision = spec.inputs.collections?.[settings.collection];
      const collection = revision ? `${settings.collection}@${revision}` : settings.collection;
      return tools.retrieval.search({ ...settings, collection }, text, terms);
    },
    checkJson: tools.offloader.checkJson,
  };
}
