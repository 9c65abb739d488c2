import { AnalysisReports } from "../analysis/analysis-reports.ts";
import { AnalysisStore } from "../analysis/analysis-store.ts";
import { DatasetReports } from "../data/datasets/dataset-reports.ts";
import { Datasets } from "../data/datasets/datasets.ts";
import { ExportDataset } from "../data/datasets/export-dataset.ts";
import { ImportDataset } from "../data/datasets/import-dataset.ts";
import { Documents } from "../data/pipelines/documents.ts";
import { NamedPipelines } from "../data/pipelines/named-pipelines.ts";
import { Provenance } from "../data/pipelines/provenance.ts";
import { Staleness } from "../data/pipelines/staleness/staleness.ts";
import { Workspace } from "../data/pipelines/workspace.ts";
import { AddDocuments } from "../data/retrieval/add-documents.ts";
import { Collections } from "../data/retrieval/collections.ts";
import { Retrieval } from "../data/retrieval/retrieval.ts";
import { ComparisonPages } from "../evaluation/comparison/comparison-pages.ts";
import { Comparisons } from "../evaluation/comparison/comparisons.ts";
import { ExportLeaderboard } from "../evaluation/leaderboards/export-leaderboard.ts";
import { Leaderboards } from "../evaluation/leaderboards/leaderboards.ts";
import { EvalRows } from "../evaluation/named/eval-rows.ts";
import { NamedEvals } from "../evaluation/named/named-evals.ts";
import { EvalReports } from "../evaluation/results/eval-reports.ts";
import { EvalResults } from "../evaluation/results/eval-results.ts";
import { CallPipeline } from "../models/calls/call-pipeline.ts";
import { ModelCatalogue } from "../models/catalogue.ts";
import { ChatModels } from "../models/chat-models.ts";
import { Directions } from "../models/directions.ts";
import { Embeddings } from "../models/embeddings.ts";
import { ModelNames } from "../models/model-names.ts";
import { Models } from "../models/models.ts";
import { Prompts } from "../models/prompts.ts";
import { WorkingPrompts } from "../models/working-prompts.ts";
import { ApiKeyCache } from "../operations/access/api-key-cache.ts";
import { ApiKeys } from "../operations/access/api-keys.ts";
import { Authenticator } from "../operations/access/authenticator.ts";
import { Deletions } from "../operations/deletion/deletions.ts";
import { Lineages } from "../operations/lineages.ts";
import { Readiness } from "../operations/readiness.ts";
import { ServiceMetrics } from "../operations/service-metrics.ts";
import { Offloader } from "../process-pool/offloader.ts";
import { Recovery } from "../runs/recovery.ts";
import { RunEvents } from "../runs/run-events.ts";
import { RunTools } from "../runs/run-tools.ts";
import { RunWorker } from "../runs/run-worker.ts";
import { Runs } from "../runs/runs.ts";
import { Spreading } from "../runs/sharding/spreading.ts";
import { Shutdown } from "../runs/shutdown.ts";
import { Tracking } from "../runs/tracking.ts";
import { ExportModel } from "../serving/export-model.ts";
import { Serving } from "../serving/serving.ts";
import { TINKER_USE_CASES } from "../serving/tinker/use-cases.ts";
import { CheckpointRemoval } from "../training/checkpoint-removal.ts";
import { CheckpointScores } from "../training/checkpoint-scores.ts";
import { Environments } from "../training/rl/environments.ts";
import { StoredRollouts } from "../training/rl/stored-rollouts.ts";

export const USE_CASES = [
  ServiceMetrics,
  AddDocuments,
  AnalysisReports,
  AnalysisStore,
  ApiKeys,
  Offloader,
  Authenticator,
  CallPipeline,
  ChatModels,
  CheckpointRemoval,
  CheckpointScores,
  Collections,
  ComparisonPages,
  Comparisons,
  DatasetReports,
  Datasets,
  Deletions,
  Directions,
  Documents,
  Embeddings,
  Environments,
  EvalReports,
  EvalResults,
  EvalRows,
  ExportDataset,
  ExportLeaderboard,
  ExportModel,
  ImportDataset,
  ApiKeyCache,
  Leaderboards,
  Lineages,
  ModelCatalogue,
  ModelNames,
  Models,
  NamedEvals,
  NamedPipelines,
  Prompts,
  Provenance,
  Readiness,
  Recovery,
  Retrieval,
  RunEvents,
  Runs,
  RunTools,
  RunWorker,
  Serving,
  Shutdown,
  Spreading,
  Staleness,
  StoredRollouts,
  Tracking,
  WorkingPrompts,
  Workspace,
  ...TINKER_USE_CASES,
];
