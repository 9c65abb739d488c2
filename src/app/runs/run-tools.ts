import { inject, injectable } from "inversify";
import type { GraderRegistry } from "../../ports/graders.ts";
import type { RunStore } from "../../ports/run-store.ts";
import { AnalysisStore } from "../analysis/analysis-store.ts";
import { Datasets } from "../data/datasets/datasets.ts";
import { NamedPipelines } from "../data/pipelines/named-pipelines.ts";
import { Staleness } from "../data/pipelines/staleness/staleness.ts";
import { Workspace } from "../data/pipelines/workspace.ts";
import { Retrieval } from "../data/retrieval/retrieval.ts";
import { NamedEvals } from "../evaluation/named/named-evals.ts";
import { ChatModels } from "../models/chat-models.ts";
import { Embeddings } from "../models/embeddings.ts";
import { Models } from "../models/models.ts";
import { Prompts } from "../models/prompts.ts";
import { Offloader } from "../process-pool/offloader.ts";
import { TOKENS } from "../tokens.ts";
import { Environments } from "../training/rl/environments.ts";
import type { Toolbox } from "./run-kind.ts";

/** Apart from `Toolbox`, whose narrower types keep the use cases that look at runs from importing themselves. */
@injectable()
export class RunTools implements Toolbox {
  constructor(
    @inject(TOKENS.runStore) readonly history: RunStore,
    @inject(Models) readonly models: Models,
    @inject(ChatModels) readonly chats: ChatModels,
    @inject(Datasets) readonly datasets: Datasets,
    @inject(TOKENS.graders) readonly graders: GraderRegistry,
    @inject(Embeddings) readonly embeddings: Embeddings,
    @inject(Prompts) readonly prompts: Prompts,
    @inject(NamedEvals) readonly evals: NamedEvals,
    @inject(NamedPipelines) readonly pipelines: NamedPipelines,
    @inject(Staleness) readonly staleness: Staleness,
    @inject(Workspace) readonly workspace: Workspace,
    @inject(Environments) readonly environments: Environments,
    @inject(Retrieval) readonly retrieval: Retrieval,
    @inject(AnalysisStore) readonly analyses: AnalysisStore,
    @inject(Offloader) readonly offloader: Offloader,
  ) {}
}
