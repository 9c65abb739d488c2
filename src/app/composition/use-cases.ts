import type { Container, Newable } from "inversify";
import { AnalysisKind } from "../analysis/analysis.ts";
import { AnalysisReports } from "../analysis/analysis-reports.ts";
import { AnalysisStore } from "../analysis/analysis-store.ts";
import { SteeringDirections } from "../analysis/steering-directions.ts";
import { DatasetReports } from "../data/datasets/dataset-reports.ts";
import { Datasets } from "../data/datasets/datasets.ts";
import { ExportDataset } from "../data/datasets/export-dataset.ts";
import { ImportDataset } from "../data/datasets/import-dataset.ts";
import { InputResolver } from "../data/pipelines/inputs.ts";
import { NamedPipelines } from "../data/pipelines/named-pipelines.ts";
import { PipelineKind } from "../data/pipelines/pipeline.ts";
import { PipelineStorage } from "../data/pipelines/pipeline-storage.ts";
import { PreparePipeline } from "../data/pipelines/prepare-pipeline.ts";
import { PipelineProvenance } from "../data/pipelines/provenance.ts";
import { SourceDocuments } from "../data/pipelines/source-documents.ts";
import { PipelineSources } from "../data/pipelines/sources.ts";
import { PipelineStaleness } from "../data/pipelines/staleness.ts";
import { StepRunner } from "../data/pipelines/step-runner.ts";
import { AddDocuments } from "../data/retrieval/add-documents.ts";
import { Collections } from "../data/retrieval/collections.ts";
import { Retrieval } from "../data/retrieval/retrieval.ts";
import { ComparisonPages } from "../evaluation/comparison/comparison-pages.ts";
import { Comparisons } from "../evaluation/comparison/comparisons.ts";
import { Leaderboards } from "../evaluation/comparison/leaderboards.ts";
import { Contamination } from "../evaluation/contamination.ts";
import { EvalKind } from "../evaluation/eval.ts";
import { EvalRows } from "../evaluation/eval-rows.ts";
import { EvalRunner } from "../evaluation/eval-runner.ts";
import { NamedEvals } from "../evaluation/named-evals.ts";
import { PrepareEval } from "../evaluation/prepare-eval.ts";
import { EvalReports } from "../evaluation/results/eval-reports.ts";
import { EvalResults } from "../evaluation/results/eval-results.ts";
import { Solvers } from "../evaluation/solvers.ts";
import { CallPipeline } from "../models/calls/call-pipeline.ts";
import { ModelCatalogue } from "../models/catalogue.ts";
import { ChatModels } from "../models/chat-models.ts";
import { Embeddings } from "../models/embeddings.ts";
import { ModelNames } from "../models/model-names.ts";
import { Models } from "../models/models.ts";
import { Prompts } from "../models/prompts.ts";
import { WorkingPrompts } from "../models/working-prompts.ts";
import { ApiKeyCache } from "../operations/access/api-key-cache.ts";
import { ApiKeys } from "../operations/access/api-keys.ts";
import { Authenticator } from "../operations/access/authenticator.ts";
import { Deletions } from "../operations/deletions.ts";
import { Lineages } from "../operations/lineages.ts";
import { Readiness } from "../operations/readiness.ts";
import { ServiceMetrics } from "../operations/service-metrics.ts";
import { Offloader } from "../process-pool/offloader.ts";
import { RUN_KIND, type RunKind, RunKinds } from "../runs/kinds.ts";
import { Recovery } from "../runs/recovery.ts";
import { RunEvents } from "../runs/run-events.ts";
import { RunWorker } from "../runs/run-worker.ts";
import { Runs } from "../runs/runs.ts";
import { Dispatchers } from "../runs/sharding/dispatchers.ts";
import { ShardHelper } from "../runs/sharding/shard-helper.ts";
import { Shutdown } from "../runs/shutdown.ts";
import { Tracking } from "../runs/tracking.ts";
import { Scoring } from "../scoring/scoring.ts";
import { ChatCompletionService } from "../serving/chat-completions.ts";
import { ExportModel } from "../serving/export-model.ts";
import { TinkerCheckpoints } from "../serving/tinker/checkpoints.ts";
import { TinkerDownloads } from "../serving/tinker/downloads.ts";
import { LocalModels } from "../serving/tinker/local-models.ts";
import { TinkerSampling } from "../serving/tinker/sampling.ts";
import { TinkerSessions } from "../serving/tinker/sessions.ts";
import { TinkerTraining } from "../serving/tinker/training.ts";
import { TOKENS } from "../tokens.ts";
import { CheckpointScores } from "../training/checkpoint-evals.ts";
import { CheckpointRemoval } from "../training/checkpoint-removal.ts";
import { DpoKind } from "../training/dpo.ts";
import { DistillKind } from "../training/rl/distill.ts";
import { Environments } from "../training/rl/environments.ts";
import { GrpoKind } from "../training/rl/grpo.ts";
import { OnPolicyTraining } from "../training/rl/on-policy.ts";
import { StoredRollouts } from "../training/rl/stored-rollouts.ts";
import { SftKind } from "../training/sft.ts";
import { TrainingService } from "../training/training-service.ts";

const USE_CASES = [
  ServiceMetrics,
  AddDocuments,
  AnalysisReports,
  AnalysisStore,
  ApiKeys,
  Authenticator,
  CallPipeline,
  ChatModels,
  CheckpointRemoval,
  CheckpointScores,
  Collections,
  ComparisonPages,
  Comparisons,
  Contamination,
  DatasetReports,
  Datasets,
  Deletions,
  SteeringDirections,
  Dispatchers,
  SourceDocuments,
  Embeddings,
  Environments,
  EvalReports,
  EvalResults,
  EvalRows,
  EvalRunner,
  ExportDataset,
  ExportModel,
  ImportDataset,
  InputResolver,
  ApiKeyCache,
  Leaderboards,
  Lineages,
  ModelCatalogue,
  ModelNames,
  Models,
  NamedEvals,
  NamedPipelines,
  Offloader,
  OnPolicyTraining,
  PrepareEval,
  PreparePipeline,
  Prompts,
  PipelineProvenance,
  Readiness,
  Recovery,
  Retrieval,
  RunEvents,
  RunKinds,
  Runs,
  RunWorker,
  Scoring,
  ChatCompletionService,
  ShardHelper,
  Shutdown,
  Solvers,
  PipelineSources,
  PipelineStaleness,
  StepRunner,
  StoredRollouts,
  Tracking,
  TrainingService,
  WorkingPrompts,
  PipelineStorage,
  LocalModels,
  TinkerSessions,
  TinkerTraining,
  TinkerSampling,
  TinkerCheckpoints,
  TinkerDownloads,
];

const RUN_KINDS: readonly Newable<RunKind>[] = [
  SftKind,
  DpoKind,
  GrpoKind,
  DistillKind,
  EvalKind,
  PipelineKind,
  AnalysisKind,
];

export function bindUseCases(container: Container): void {
  for (const useCase of USE_CASES) container.bind<object>(useCase).toSelf();
  for (const kind of RUN_KINDS) container.bind(RUN_KIND).to(kind);
  container.bind(TOKENS.directions).toService(SteeringDirections);
  container.bind(TOKENS.servedCheckpoints).toService(TinkerCheckpoints);
}
