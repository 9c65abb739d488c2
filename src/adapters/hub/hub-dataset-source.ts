import type { HubSplit } from "../../domain/data/datasets/import-export.ts";
import { TunesmithError } from "../../domain/errors.ts";
import { HubOfflineError } from "../../domain/models/hub.ts";
import type { EnvVars } from "../../domain/operations/access/environment.ts";
import { didYouMean } from "../../domain/text/nearest.ts";
import type { DatasetSource, ResolvedSplit } from "../../ports/dataset-source.ts";
import { hasherFor } from "./download.ts";
import { HubClient, type RemoteFile } from "./hub-client.ts";
import { hubSettings } from "./hub-settings.ts";

/** The branch on which the Hub keeps a Parquet copy of each dataset, whatever format its author chose. */
const PARQUET_BRANCH = "refs/convert/parquet";
const SHARD = /^(?<config>[^/]+)\/(?<partial>partial-)?(?<split>[^/]+?)(-part\d+)?\/[^/]+\.parquet$/;

export class HubDatasetSource implements DatasetSource {
  private readonly client: HubClient;
  private readonly offline: boolean;

  constructor(env: EnvVars) {
    const settings = hubSettings(env);
    this.client = new HubClient(settings, "datasets");
    this.offline = settings.offline;
  }

  async find(ref: HubSplit, signal: AbortSignal): Promise<ResolvedSplit> {
    const { id } = ref;
    if (this.offline) throw new HubOfflineError(`Cannot import ${id} while HF_HUB_OFFLINE is set.`);
    const revision = await this.client.commitOf(id, PARQUET_BRANCH, signal);
    const all = (await this.client.list(id, revision, signal)).flatMap((file) => {
      const { config, split, partial } = SHARD.exec(file.path)?.groups ?? {};
      return config && split ? [{ file, config, split, partial: partial !== undefined }] : [];
    });
    const config = choose(id, "config", ref.config, all);
    const inConfig = all.filter((shard) => shard.config === config);
    const split = choose(id, "split", ref.split, inConfig);
    const shards = inConfig.filter((shard) => shard.split === split);
    const files = shards
      .map(({ file }) => file)
      .sort((a, b) => a.path.localeCompare(b.path, "en", { numeric: true }))
      .map((file) => ({ size: file.size, open: () => this.read(id, revision, file, signal) }));
    return { id, config, split, revision, partial: shards.some(({ partial }) => partial), files };
  }

  private async *read(repo: string, commit: string, file: RemoteFile, signal: AbortSignal): AsyncGenerator<Uint8Array> {
    const { chunks } = await this.client.read({ repo, commit, path: file.path }, 0, signal);
    const hash = hasherFor(file);
    let size = 0;
    for await (const chunk of chunks) {
      hash.update(chunk);
      size += chunk.length;
      if (size > file.size) break;
      yield chunk;
    }
    if (hash.digest("hex") === file.hash) return;
    throw new TunesmithError(
      "hub_unreachable",
      `${file.path} arrived damaged. Try again; if it recurs, check the proxy or HF_ENDPOINT.`,
    );
  }
}

const USUAL_NAMES = { config: "default", split: "train" };
type ShardKey = keyof typeof USUAL_NAMES;

function choose(id: string, what: ShardKey, asked: string | undefined, shards: Record<ShardKey, string>[]): string {
  const names = [...new Set(shards.map((shard) => shard[what]))];
  const name = asked ?? (names.length === 1 ? names[0] : undefined) ?? USUAL_NAMES[what];
  if (names.includes(name)) return name;
  const fault = asked === undefined ? `needs a ${what}.` : `has no ${what} "${asked}".${didYouMean(asked, names)}`;
  const message =
    names.length > 0
      ? `${fault} It has: ${names.join(", ")}.`
      : "has no Parquet files. Download it, and upload the file.";
  throw new TunesmithError("unknown_dataset", `${id} ${message}`);
}
