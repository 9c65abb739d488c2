import { inject, injectable } from "inversify";
import { type Dataset, pinnedRef } from "../../domain/data/datasets/dataset.ts";
import type { PipelineInputs } from "../../domain/data/pipelines/pipeline-spec.ts";
import { hasCode, messageOf, TunesmithError } from "../../domain/errors.ts";
import type { PinnedEmbedder } from "../../domain/models/embedding-model.ts";
import { describeCheckpointPath } from "../../domain/models/peft-adapter.ts";
import { isChatOnly, type PinnedChatModel, type PinnedModel } from "../../domain/models/pinned-model.ts";
import { type PinnedPrompt, promptRef } from "../../domain/models/prompts.ts";
import { describeSteering } from "../../domain/models/steering.ts";
import type { LineageNode, LineageRequest } from "../../domain/operations/lineage.ts";
import { dependenciesOfDataset } from "../../domain/operations/storage/dependencies.ts";
import { paged } from "../../domain/page.ts";
import type { Checkpoint } from "../../domain/runs/checkpoint.ts";
import type { Run } from "../../domain/runs/run.ts";
import type { TunedSettings } from "../../domain/tuning/tuned-model.ts";
import type { RunStore } from "../../ports/run-store.ts";
import { Datasets } from "../data/datasets/datasets.ts";
import { Models } from "../models/models.ts";
import { TOKENS } from "../tokens.ts";

/** The runs and datasets already traced. Each is traced once, so that shared ancestors do not multiply the tree. */
type VisitedNodes = Set<string>;

/** Traces where a model or dataset came from. Only the requested name is looked up: the rest is what runs recorded. */
@injectable()
export class LineageService {
  constructor(
    @inject(TOKENS.runStore) private readonly runs: RunStore,
    @inject(Datasets) private readonly datasets: Datasets,
    @inject(Models) private readonly models: Models,
  ) {}

  async trace({ name, type }: LineageRequest): Promise<LineageNode> {
    const reasons: string[] = [];
    const unknown = (error: unknown): undefined => {
      if (!hasCode(error, "unknown_model", "unknown_dataset")) throw error;
      reasons.push(messageOf(error));
    };
    const dataset = type === "model" ? undefined : await this.datasets.get(name).catch(unknown);
    const model = type === "dataset" ? undefined : await this.models.pin(name).catch(unknown);
    if (dataset && model) {
      throw new TunesmithError("conflict", `"${name}" is both a model and a dataset. Set the type to one of them.`);
    }
    if (dataset) return this.dataset(dataset, new Set());
    if (model) return this.model(name, model, new Set());
    throw new TunesmithError("not_found", reasons.join("\n"));
  }

  private async model(name: string, pinned: PinnedChatModel, seen: VisitedNodes): Promise<LineageNode> {
    const { provider, prompt } = pinned;
    const from = prompt ? [promptNode(prompt)] : [];
    if (pinned.tuned) from.push(...(await this.sourcesOfTuned(pinned.tuned, seen)));
    if (isChatOnly(pinned)) return { type: "model", name, facts: { provider, source: pinned.model }, from };
    const steering = pinned.steering && describeSteering(pinned.steering);
    const made = await this.madeBy(pinned);
    if (made) {
      const facts = { provider, step: made.checkpoint.step, steering };
      return { type: "model", name, facts, from: [...from, await this.run(made.run, seen)] };
    }
    const { source, revision } = pinned.base;
    const adapter = pinned.samplerPath && describeCheckpointPath(pinned.samplerPath);
    return { type: "model", name, facts: { provider, source, revision, adapter, steering }, from };
  }

  /** The rows and embedding models behind a tune run's model. A fine-tune's are traced through its own run. */
  private async sourcesOfTuned(tuned: TunedSettings, seen: VisitedNodes): Promise<LineageNode[]> {
    if (tuned.checkpoint) return [];
    const from = ((tuned.predictor ?? tuned.examples?.index)?.embedders ?? []).map(embedderNode);
    for (const ref of tuned.datasets) from.push(await this.dataset(await this.datasets.get(ref), seen));
    return from;
  }

  /** Finds the run that trained a model by its adapter's path, since a name in the config may since have changed. */
  private async madeBy({ samplerPath }: PinnedModel): Promise<{ run: Run; checkpoint: Checkpoint } | undefined> {
    if (samplerPath === undefined) return undefined;
    for await (const run of paged((page) => this.runs.list({}, page))) {
      if (run.spec.base_model === undefined) continue;
      for await (const checkpoint of paged((page) => this.runs.checkpoints(run.id, page))) {
        if (checkpoint.sampler_path === samplerPath) return { run, checkpoint };
      }
    }
    return undefined;
  }

  private run({ id, kind, status, parent, spec }: Run, seen: VisitedNodes): Promise<LineageNode> {
    const inputs = kind === "pipeline" ? spec.inputs : undefined;
    const hashes = { spec_hash: inputs?.spec_hash, module_hash: inputs?.module_hash ?? undefined };
    const facts = { kind, status, parent: parent ?? undefined, ...hashes };
    return traceOnce({ type: "run", name: id, facts }, seen, async () => {
      const from: LineageNode[] = [];
      for (const [name, pinned] of Object.entries(await this.runs.models(id))) {
        const roles = [name === spec.base_model && "base", name === spec.teacher && "teacher"].filter(Boolean);
        from.push({ ...(await this.model(name, pinned, seen)), role: roles.join(" and ") || undefined });
      }
      const source = inputs?.dataset ?? spec.dataset;
      if (typeof source === "string") from.push(await this.dataset(await this.datasets.get(source), seen));
      if (typeof spec.test_dataset === "string") {
        from.push({ ...(await this.dataset(await this.datasets.get(spec.test_dataset), seen)), role: "held out" });
      }
      return [...from, ...documentNodes(inputs?.documents ?? {}), ...retrievalNodes(inputs)];
    });
  }

  private dataset(dataset: Dataset, seen: VisitedNodes): Promise<LineageNode> {
    const { origin, rows } = dataset;
    const facts = { rows, origin: origin.type, ...originFacts(dataset) };
    return traceOnce({ type: "dataset", name: pinnedRef(dataset), facts }, seen, async () => {
      const sources = dependenciesOfDataset(origin);
      const from: LineageNode[] = [];
      for (const id of sources.runs) {
        const run = await this.runs.find(id);
        if (run) from.push(await this.run(run, seen));
      }
      for (const ref of sources.datasets) from.push(await this.dataset(await this.datasets.get(ref), seen));
      return from;
    });
  }
}

async function traceOnce(
  node: Omit<LineageNode, "from">,
  seen: VisitedNodes,
  sources: () => Promise<LineageNode[]>,
): Promise<LineageNode> {
  const key = `${node.type} ${node.name}`;
  if (seen.has(key)) return { ...node, repeated: true, from: [] };
  seen.add(key);
  return { ...node, from: await sources() };
}

function originFacts({ origin }: Dataset): LineageNode["facts"] {
  if (origin.type === "derived") return { steps: origin.steps.map(({ type }) => type).join(" ") || undefined };
  if (origin.type === "pipeline") return { partial: origin.partial || undefined };
  if (origin.type === "tune") return { part: origin.part };
  if (origin.type === "chats") return { model: origin.filter.model };
  const { type: _, ...facts } = origin;
  return facts;
}

function retrievalNodes({ embedders = {}, collections = {} }: Partial<PipelineInputs> = {}): LineageNode[] {
  const nodes = Object.values(embedders).map(embedderNode);
  for (const [name, revision] of Object.entries(collections)) {
    nodes.push({ type: "collection", name, facts: { revision }, from: [] });
  }
  return nodes;
}

function embedderNode({ name, provider, model, revision }: PinnedEmbedder): LineageNode {
  return { type: "model", role: "embedding", name, facts: { provider, source: model, revision }, from: [] };
}

function promptNode(prompt: PinnedPrompt): LineageNode {
  const { hash, template, documents } = prompt;
  return { type: "prompt", name: promptRef(prompt), facts: { hash, template }, from: documentNodes(documents) };
}

function documentNodes(hashes: Readonly<Record<string, string>>): LineageNode[] {
  return Object.entries(hashes).map(([name, hash]) => ({ type: "document", name, facts: { hash }, from: [] }));
}
