import type { ServiceIdentifier } from "inversify";
import type { Logger } from "pino";
import type { ResidualStreamSize } from "../domain/analysis/direction.ts";
import type { PinnedEmbedder } from "../domain/models/embedding-model.ts";
import type { Steering, SteeringOptions } from "../domain/models/steering.ts";
import type { TinkerCheckpoint, TinkerRun } from "../domain/serving/tinker-records.ts";
import type { ArtifactStore } from "../ports/artifact-store.ts";
import type { Backend } from "../ports/backend.ts";
import type { ChatModel } from "../ports/chat-model.ts";
import type { ChatStore } from "../ports/chat-store.ts";
import type { ClassifierWriter } from "../ports/classifier-writer.ts";
import type { Clock } from "../ports/clock.ts";
import type { DatasetReader } from "../ports/dataset-reader.ts";
import type { DatasetSource } from "../ports/dataset-source.ts";
import type { DatasetStore } from "../ports/dataset-store.ts";
import type { DatasetWriter } from "../ports/dataset-writer.ts";
import type { DeletionStore } from "../ports/deletion-store.ts";
import type { Embedder } from "../ports/embedder.ts";
import type { ExportedWeights } from "../ports/exported-weights.ts";
import type { GgufWriter } from "../ports/gguf-writer.ts";
import type { GraderRegistry } from "../ports/graders.ts";
import type { HtmlReports } from "../ports/html-reports.ts";
import type { JobQueue } from "../ports/job-queue.ts";
import type { KeyStore } from "../ports/key-store.ts";
import type { LeaderboardStore } from "../ports/leaderboard-store.ts";
import type { ModelHub } from "../ports/model-hub.ts";
import type { ModelWriter } from "../ports/model-writer.ts";
import type { Mutex } from "../ports/mutex.ts";
import type { ProcessPool } from "../ports/process-pool.ts";
import type { Project } from "../ports/project.ts";
import type { RateLedger } from "../ports/rate-ledger.ts";
import type { ReleaseStore } from "../ports/release-store.ts";
import type { ReplyCache } from "../ports/reply-cache.ts";
import type { RunStore } from "../ports/run-store.ts";
import type { RunShardStore } from "../ports/shard-store.ts";
import type { TensorFiles } from "../ports/tensor-files.ts";
import type { TinkerStore } from "../ports/tinker-store.ts";
import type { TokenizerLoader } from "../ports/tokenizer-loader.ts";
import type { Tracker } from "../ports/tracker.ts";
import type { UsageStore } from "../ports/usage-store.ts";
import type { VectorStore } from "../ports/vector-store.ts";
import type { Config } from "./config/config.ts";

/** Makes a typed token, so that binding the wrong adapter to it does not compile. */
function token<T>(name: string): ServiceIdentifier<T> {
  return Symbol(name);
}

/** Opens a chat model, given its name and the name of a provider that offers only chat. */
export type ProviderChatFactory = (provider: string, model: string) => ChatModel;

/** Opens an embedding model. Nothing is loaded or contacted before its first call. */
export type EmbedderFactory = (pinned: PinnedEmbedder) => Embedder;

/**
 * Finds the direction that a model is steered by. It is an interface because analyses, which implement it, import
 * models.
 */
export interface DirectionSource {
  pin(choice: SteeringOptions, stream: ResidualStreamSize, where: string): Promise<Steering>;
}

/**
 * Finds a checkpoint that a client of our Tinker server saved. It is an interface because that server imports models.
 */
export interface ServedCheckpoints {
  find(path: string, baseModel?: string): Promise<{ checkpoint: TinkerCheckpoint; run: TinkerRun } | undefined>;
}

export const TOKENS = {
  directions: token<DirectionSource>("DirectionSource"),
  servedCheckpoints: token<ServedCheckpoints>("ServedCheckpoints"),
  config: token<Config>("Config"),
  logger: token<Logger>("Logger"),
  clock: token<Clock>("Clock"),
  processPool: token<ProcessPool>("ProcessPool"),
  tinkerStore: token<TinkerStore>("TinkerStore"),
  runStore: token<RunStore>("RunStore"),
  keyStore: token<KeyStore>("KeyStore"),
  /** There is no shard store with the embedded database, which only one process can use. */
  shardStore: token<RunShardStore | undefined>("RunShardStore"),
  leaderboardStore: token<LeaderboardStore>("LeaderboardStore"),
  chatStore: token<ChatStore>("ChatStore"),
  replyCache: token<ReplyCache>("ReplyCache"),
  rateLedger: token<RateLedger>("RateLedger"),
  usageStore: token<UsageStore>("UsageStore"),
  datasetStore: token<DatasetStore>("DatasetStore"),
  deletionStore: token<DeletionStore>("DeletionStore"),
  vectorStore: token<VectorStore>("VectorStore"),
  collectionsMutex: token<Mutex>("CollectionsMutex"),
  datasetReader: token<DatasetReader>("DatasetReader"),
  datasetWriter: token<DatasetWriter>("DatasetWriter"),
  htmlReports: token<HtmlReports>("HtmlReports"),
  datasetSource: token<DatasetSource>("DatasetSource"),
  artifacts: token<ArtifactStore>("ArtifactStore"),
  tensorFiles: token<TensorFiles>("TensorFiles"),
  /** The folders that the config lists under `folders`, by name. */
  folders: token<ReadonlyMap<string, Pick<ArtifactStore, "read">>>("Folders"),
  queue: token<JobQueue>("JobQueue"),
  /** The tracker that appends to `metrics.jsonl`. Without one, that file is written whole at each checkpoint. */
  jsonlTracker: token<Tracker | undefined>("JsonlTracker"),
  /** The trackers that the config lists, by type. */
  trackers: token<ReadonlyMap<string, Tracker>>("Trackers"),
  graders: token<GraderRegistry>("GraderRegistry"),
  project: token<Project>("Project"),
  releaseStore: token<ReleaseStore>("ReleaseStore"),
  hub: token<ModelHub>("ModelHub"),
  classifierWriter: token<ClassifierWriter>("ClassifierWriter"),
  ggufWriter: token<GgufWriter>("GgufWriter"),
  exportedWeights: token<ExportedWeights>("ExportedWeights"),
  modelWriter: token<ModelWriter>("ModelWriter"),
  tokenizers: token<TokenizerLoader>("TokenizerLoader"),
  openProviderChat: token<ProviderChatFactory>("OpenProviderChat"),
  openEmbedder: token<EmbedderFactory>("OpenEmbedder"),
  /** The providers that can train and sample, by name. */
  backends: token<ReadonlyMap<string, Backend>>("Backends"),
};
