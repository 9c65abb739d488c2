import type { Kysely } from "kysely";
import type { CallStage } from "../../domain/models/calls/rates.ts";
import type { UsageCounts } from "../../domain/models/calls/usage.ts";
import type { ApiKey } from "../../domain/operations/access/api-key.ts";
import type { RunStatus } from "../../domain/runs/run.ts";
import type { StoredChat } from "../../domain/serving/stored-chat.ts";

/** JSON stored as text. Columns hold only text and numbers, which both databases treat alike. Times are ISO 8601. */
type JsonColumn = string;

/** One metric, sample or checkpoint of a run. `position` is its step or index. */
interface RunItemRow {
  run_id: string;
  position: number;
  body: JsonColumn;
}

export interface DatabaseTables {
  counters: { name: string; value: number };
  runs: {
    id: string;
    position: number;
    kind: string;
    /** A deleted run keeps a hidden row until the samples and metrics that refer to it have been removed. */
    status: RunStatus | "deleted";
    spec: JsonColumn;
    models: JsonColumn;
    progress: JsonColumn;
    warnings: JsonColumn;
    result: JsonColumn | null;
    error: JsonColumn | null;
    attempt: number;
    crashes: number;
    archived: number;
    note: string | null;
    request_key: string | null;
    request_digest: string | null;
    parent: string | null;
    /** The name that the parent gave to this child. */
    child_key: string | null;
    created_at: string;
    requeued_at: string | null;
    started_at: string | null;
    finished_at: string | null;
  };
  run_metrics: RunItemRow;
  run_samples: RunItemRow;
  run_checkpoints: RunItemRow;
  run_parts: {
    run_id: string;
    attempt: number;
    position: number;
    stage: number;
    /** How many times the shard has been leased. The number also identifies the current lease. */
    lease: number;
    /** When the shard's lease expires, or null once the shard has outputs or an error. */
    held_until: string | null;
    done: number;
    error: JsonColumn | null;
    items: JsonColumn;
    outputs: JsonColumn | null;
  };
  datasets: {
    name: string;
    version: string;
    position: number;
    content_id: number;
    row_count: number;
    column_names: JsonColumn;
    origin: JsonColumn;
    warnings: JsonColumn;
    created_at: string;
  };
  tinker_runs: { id: string; position: number; created_at: string; body: JsonColumn };
  tinker_checkpoints: {
    path: string;
    run_id: string;
    position: number;
    created_at: string;
    expires_at: string | null;
    body: JsonColumn;
  };
  api_keys: ApiKey & { position: number; digest: string };
  leaderboards: { id: string; position: number; body: JsonColumn };
  /** `sort_key` is the part of the id that grows with time. */
  stored_chats: Pick<StoredChat, "id" | "api" | "model" | "key_id" | "created_at"> & {
    sort_key: string;
    metadata: JsonColumn;
    body: JsonColumn;
  };
  /** `used_at` is in milliseconds. It is 0 for a reply of version 0.1.0 whose run is not known. */
  cached_replies: { key: string; body: JsonColumn; bytes: number; used_at: number };
  /** The runs that asked for a cached reply or reused it. */
  reply_users: { run_id: string; key: string };
  usage: { run_id: string; model: string; position: number } & UsageCounts;
  /** What a run has spent or reserved. */
  budgets: { run_id: string; nanodollars: number };
  /** Budget held by calls in flight. Here and in `rated_calls`, times are milliseconds on the database's clock. */
  reservations: { run_id: string; id: string; lapses_at: number };
  /** `places` counts the positions that have been assigned in each provider's queue of waiting calls. */
  rated_providers: { provider: string; places: number };
  rated_calls: { provider: string; id: string; position: number; stage: CallStage; tokens: number; lapses_at: number };
  /** `heard_at` is the time of the draft's last heartbeat, in milliseconds on the database's clock. */
  dataset_drafts: { content_id: number; heard_at: number };
  /** Deleted items that still take up space: a run by its id, or a dataset's rows by their content id. */
  leftovers: { kind: "run" | "dataset"; id: string };
  dataset_rows: { content_id: number; position: number; line: number; body: JsonColumn };
}

export type Database = Kysely<DatabaseTables>;

export type RunItemTable = "run_metrics" | "run_samples" | "run_checkpoints";
