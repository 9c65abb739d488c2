import type { z } from "zod";
import type { PinnedModels } from "../../domain/models/pinned-model.ts";
import type { Run } from "../../domain/runs/run.ts";
import type { GraderRegistry } from "../../ports/graders.ts";
import type { RunStore } from "../../ports/run-store.ts";
import type { AnalysisStore } from "../analysis/analysis-store.ts";
import type { Datasets } from "../data/datasets/datasets.ts";
import type { NamedPipelines } from "../data/pipelines/named-pipelines.ts";
import type { Workspace } from "../data/pipelines/workspace.ts";
import type { Retrieval } from "../data/retrieval/retrieval.ts";
import type { NamedEvals } from "../evaluation/named/named-evals.ts";
import type { ChatModels } from "../models/chat-models.ts";
import type { Embeddings } from "../models/embeddings.ts";
import type { Models } from "../models/models.ts";
import type { Prompts } from "../models/prompts.ts";
import type { Offloader } from "../process-pool/offloader.ts";
import type { Environments } from "../training/rl/environments.ts";
import type { RunContext, RunView } from "./run-context.ts";
import type { Hand } from "./sharding/hand.ts";

type AnySpec = Run["spec"];

/** The use cases that runs are made of. */
export interface Toolbox {
  readonly models: Models;
  readonly chats: ChatModels;
  readonly embeddings: Embeddings;
  readonly datasets: Datasets;
  readonly prompts: Prompts;
  readonly graders: GraderRegistry;
  readonly evals: NamedEvals;
  readonly environments: Environments;
  readonly retrieval: Retrieval;
  readonly pipelines: NamedPipelines;
  /** Refuses stale or partial data, or if that is allowed, gives a warning. */
  readonly staleness: { admit(dataset: string, allowStale?: boolean): Promise<string[]> };
  readonly workspace: Workspace;
  readonly offloader: Offloader;
  readonly analyses: AnalysisStore;
  /** What earlier runs saved. */
  readonly history: Pick<RunStore, "find" | "models" | "samples">;
}

export interface PreparedRun<Spec> {
  /** With every default filled in and every version pinned. */
  readonly spec: Spec;
  readonly models: PinnedModels;
  readonly warnings: readonly string[];
}

/** One kind of long work. The life cycle around it (queueing, events, cancel, recovery) is the same for all. */
export interface RunKind<Spec extends AnySpec = AnySpec, Resolved extends AnySpec = Spec> {
  readonly idPrefix: string;
  readonly schema: z.ZodType<Spec>;
  /** Checks all that can be checked before work starts. If it throws, no run is made. */
  prepare(spec: Spec, tools: Toolbox): Promise<PreparedRun<Resolved>>;
  /** Called again after any interruption, so it carries on from the run's checkpoints or samples. */
  execute(spec: Resolved, run: RunContext, tools: Toolbox): Promise<NonNullable<Run["result"]>>;
  /** For a kind that spreads over workers: what a helper does the parts of a run with. */
  openHand?(spec: Resolved, run: RunView, tools: Toolbox): Promise<Hand>;
  /** Whether a run that succeeded with this result left failed work, which resuming it would try again. */
  isIncomplete?(result: NonNullable<Run["result"]>): boolean;
}
