import { ApiKeys } from "../access/api-keys.ts";
import { Callers } from "../access/callers.ts";
import { KnownKeys } from "../access/known-keys.ts";
import { AnalysisReports } from "../analysis/analysis-reports.ts";
import { AnalysisStore } from "../analysis/analysis-store.ts";
import { CallPipeline } from "../calls/call-pipeline.ts";
import { ComparisonPages } from "../comparison/comparison-pages.ts";
import { Comparisons } from "../comparison/comparisons.ts";
import { DatasetReports } from "../datasets/dataset-reports.ts";
import { Datasets } from "../datasets/datasets.ts";
import { ExportDataset } from "../datasets/export-dataset.ts";
import { ImportDataset } from "../datasets/import-dataset.ts";
import { Deletions } from "../deletion/deletions.ts";
import { Embeddings } from "../embeddings/embeddings.ts";
import { EvalRows } from "../evaluation/named/eval-rows.ts";
import { NamedEvals } from "../evaluation/named/named-evals.ts";
import { EvalReports } from "../evaluation/results/eval-reports.ts";
import { EvalResults } from "../evaluation/results/eval-results.ts";
import { ExportModel } from "../export/export-model.ts";
import { ExportLeaderboard } from "../leaderboards/export-leaderboard.ts";
import { Leaderboards } from "../leaderboards/leaderboards.ts";
import { Lineages } from "../lineage/lineages.ts";
import { ModelCatalogue } from "../models/catalogue.ts";
import { ChatModels } from "../models/chat-models.ts";
import { Directions } from "../models/directions.ts";
import { ModelNames } from "../models/model-names.ts";
import { Models } from "../models/models.ts";
import { Activity } from "../operations/activity.ts";
import { Readiness } from "../operations/readiness.ts";
import { Documents } from "../pipelines/documents.ts";
import { NamedPipelines } from "../pipelines/named-pipelines.ts";
import { Provenance } from "../pipelines/provenance.ts";
import { Staleness } from "../pipelines/staleness/staleness.ts";
import { Workspace } from "../pipelines/workspace.ts";
import { Offloader } from "../process-pool/offloader.ts";
import { Prompts } from "../prompts/prompts.ts";
import { WorkingPrompts } from "../prompts/working-prompts.ts";
import { AddDocuments } from "../retrieval/add-documents.ts";
import { Collections } from "../retrieval/collections.ts";
import { Retrieval } from "../retrieval/retrieval.ts";
import { Environments } from "../rl/environments.ts";
import { StoredRollouts } from "../rl/stored-rollouts.ts";
import { Recovery } from "../runs/recovery.ts";
import { RunEvents } from "../runs/run-events.ts";
import { RunTools } from "../runs/run-tools.ts";
import { RunWorker } from "../runs/run-worker.ts";
import { Runs } from "../runs/runs.ts";
import { Shutdown } from "../runs/shutdown.ts";
import { Tracking } from "../runs/tracking.ts";
import { Serving } from "../serving/serving.ts";
import { Spreading } from "../spreading/spreading.ts";
import { TINKER_USE_CASES } from "../tinker/use-cases.ts";
import { CheckpointRemoval } from "../training/checkpoint-removal.ts";
import { CheckpointScores } from "../training/checkpoint-scores.ts";

export const USE_CASES = [
  Activity,
  AddDocuments,
  AnalysisReports,
  AnalysisStore,
  ApiKeys,
  Offloader,
  Callers,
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
  KnownKeys,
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
