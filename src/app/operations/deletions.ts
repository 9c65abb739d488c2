import { posix } from "node:path";
import { inject, injectable } from "inversify";
import type { Logger } from "pino";
import { parseSource } from "../../domain/analysis/inputs.ts";
import { type Dataset, parseDatasetRef, pinnedRef } from "../../domain/data/datasets/dataset.ts";
import { messageOf, TunesmithError } from "../../domain/errors.ts";
import { dependenciesOfDataset, dependenciesOfRun } from "../../domain/operations/storage/dependencies.ts";
import { listAll, paged } from "../../domain/page.ts";
import { partOfRunError, refuseIfChild } from "../../domain/runs/child-runs.ts";
import { isFinished, UNFINISHED } from "../../domain/runs/kind-names.ts";
import type { Run } from "../../domain/runs/run.ts";
import { type DependedOnRun, useBy } from "../../domain/runs/uses.ts";
import { runOfModel } from "../../domain/tuning/trial.ts";
import type { ArtifactStore } from "../../ports/artifact-store.ts";
import type { ChatQuery, ChatStore } from "../../ports/chat-store.ts";
import type { DeletionStore, LockedStores } from "../../ports/deletion-store.ts";
import type { ReplyCache } from "../../ports/reply-cache.ts";
import { type Config, onlyChats } from "../config/config.ts";
import { Datasets } from "../data/datasets/datasets.ts";
import { SourceDocuments } from "../data/pipelines/source-documents.ts";
import { Runs } from "../runs/runs.ts";
import { TOKENS } from "../tokens.ts";

const MAX_USERS_NAMED = 10;

/** What one deletion removes. These may use each other without preventing it. */
interface DeletedTogether {
  readonly runs: readonly Run[];
  readonly datasets: readonly Dataset[];
}

/** Deletes runs, datasets, stored chats and cached replies, and frees their space. It refuses if they are in use. */
@injectable()
export class DeletionService {
  constructor(
    @inject(Runs) private readonly runs: Runs,
    @inject(Datasets) private readonly datasets: Datasets,
    @inject(SourceDocuments) private readonly documents: SourceDocuments,
    @inject(TOKENS.deletionStore) private readonly deletionStore: DeletionStore,
    @inject(TOKENS.artifacts) private readonly artifacts: ArtifactStore,
    @inject(TOKENS.replyCache) private readonly replies: ReplyCache,
    @inject(TOKENS.chatStore) private readonly chats: ChatStore,
    @inject(TOKENS.config) private readonly config: Config,
    @inject(TOKENS.logger) private readonly logger: Logger,
  ) {}

  /** Deletes a run, with its children and the datasets that are parts of it. */
  async run(id: string): Promise<void> {
    refuseIfChild(await this.runs.get(id), "delete");
    await this.deletionStore.exclusively(async (stores) => {
      const run = await stores.runs.find(id);
      if (!run) return;
      const unfinished = new TunesmithError("conflict", `Run ${id} has not finished. Cancel it, then delete it.`);
      if (!isFinished(run.status)) throw unfinished;
      const children = await listAll((page) => stores.runs.list({ parent: id }, page));
      const stored = await listAll((page) => stores.datasets.list(page));
      const deleted = { runs: [run, ...children], datasets: stored.filter((each) => ownerOf(each) === id) };

      const advice = "Remove those first, or to only hide it, archive it.";
      const adviceForPart = `Remove those first, or to only hide ${id}, archive it.`;
      await refuseIfUsed(`Run ${id}`, usersOfRun(run, deleted, stores, this.config), advice);
      for (const child of children) {
        const users = usersOfRun(child, deleted, stores, this.config);
        await refuseIfUsed(`Run ${child.id}, which is part of run ${id},`, users, adviceForPart);
      }
      for (const dataset of deleted.datasets) {
        const users = usersOfVersions([dataset], deleted, stores);
        await refuseIfUsed(`Dataset ${pinnedRef(dataset)}, which is part of run ${id},`, users, adviceForPart);
      }
      for (const each of deleted.runs) if (!(await stores.removeRun(each.id))) throw unfinished;
      for (const each of deleted.datasets) await stores.removeDataset(each);
    });
    await this.sweep();
  }

  /** Deletes a dataset version. A name without a version needs `all` if the dataset has several versions. */
  async dataset(ref: string, { all = false } = {}): Promise<void> {
    const { name, version } = parseDatasetRef(ref);
    if (all && version !== undefined) {
      throw new TunesmithError("invalid_request", `Ask for one version or for all: leave out \`all\`, or @${version}.`);
    }
    await this.datasets.get(ref);
    await this.deletionStore.exclusively(async (stores) => {
      const stored = await listAll((page) => stores.datasets.list(page));
      const versions = stored.filter((each) => each.name === name && (version ?? each.version) === each.version);
      const [newest] = versions;
      if (!newest) return;
      if (versions.length > 1 && !all) {
        const advice = `Name one, such as ${pinnedRef(newest)}, or ask for all of them with --all or all=true.`;
        throw new TunesmithError("conflict", `Dataset ${name} has ${versions.length} versions. ${advice}`);
      }
      for (const each of versions) {
        const owner = ownerOf(each);
        if (owner) throw partOfRunError(`Dataset ${pinnedRef(each)}`, owner, "delete");
      }
      const users = usersOfVersions(versions, { runs: [], datasets: versions }, stores);
      await refuseIfUsed(`Dataset ${ref}`, users, "Delete those first.");
      for (const each of versions) await stores.removeDataset(each);
    });
    await this.sweep();
  }

  /** Deletes the stored chats that match, and returns how many. A dataset that was made of them keeps its rows. */
  async storedChats(query: ChatQuery): Promise<number> {
    const deleted = await this.chats.remove(query);
    await this.sweep();
    return deleted;
  }

  /** Clears the reply cache, and returns how many replies it held. */
  async replyCache(): Promise<number> {
    await refuseIfUsed("The reply cache", this.unfinishedPipelines(), "Wait for those, or cancel them.");
    const deleted = await this.replies.clear();
    await this.sweep();
    return deleted;
  }

  /** Trims the reply cache to `calls.cache_mb`. It never rejects. */
  async oldReplies(): Promise<void> {
    try {
      await this.replies.trim(this.config.calls.cache_mb * 1e6);
    } catch (error) {
      this.logger.warn(`The reply cache was not trimmed, which is tried again after the next run: ${messageOf(error)}`);
    }
  }

  private async *unfinishedPipelines(): AsyncGenerator<string> {
    for (const status of UNFINISHED) {
      for await (const { id } of paged((page) => this.runs.list({ kind: "pipeline", status }, page))) {
        yield `run ${id} keeps its progress there`;
      }
    }
  }

  /** Frees the space of deleted items. A failure is only logged, because the deletion itself has succeeded. */
  private async sweep(): Promise<void> {
    try {
      await this.deletionStore.sweep((run) => this.artifacts.removeFolder(`runs/${run}`));
      await this.documents.removeUnused(paged((page) => this.runs.list({ kind: "pipeline" }, page)));
    } catch (error) {
      this.logger.error(`Some space could not be freed, which the next deletion tries again: ${messageOf(error)}`);
    }
  }
}

export async function refuseIfUsed(subject: string, users: AsyncIterable<string>, advice: string): Promise<void> {
  const named: string[] = [];
  for await (const user of users) {
    const isEnough = named.length === MAX_USERS_NAMED;
    named.push(isEnough ? "and more" : user);
    if (isEnough) break;
  }
  if (named.length > 0) throw new TunesmithError("conflict", `${subject} is in use: ${named.join("; ")}. ${advice}`);
}

/** The run that a dataset is a part of, and is deleted with. A pipeline's output is not part of its run. */
function ownerOf({ origin }: Dataset): string | undefined {
  return origin.type === "tune" ? origin.run : undefined;
}

async function* otherRunsMentioning(
  texts: readonly string[],
  deleted: DeletedTogether,
  stores: LockedStores,
): ReturnType<LockedStores["runsMentioning"]> {
  const ids = new Set(deleted.runs.map(({ id }) => id));
  for await (const other of stores.runsMentioning(texts)) if (!ids.has(other.run.id)) yield other;
}

async function* otherDatasets(deleted: DeletedTogether, stores: LockedStores): AsyncGenerator<Dataset> {
  const refs = new Set(deleted.datasets.map(pinnedRef));
  for await (const dataset of paged((page) => stores.datasets.list(page))) {
    if (!refs.has(pinnedRef(dataset))) yield dataset;
  }
}

/** Describes everything else that depends on a run, each in a clause such as "run v001 evaluates it". */
async function* usersOfRun(
  run: Run,
  deleted: DeletedTogether,
  stores: LockedStores,
  config: Config,
): AsyncGenerator<string> {
  const used = { id: run.id, adapters: await ownAdapters(run, stores) };
  const folders = new Set(Array.from(used.adapters, (path) => posix.dirname(path)));
  for await (const other of otherRunsMentioning([run.id, ...folders], deleted, stores)) {
    const use = useBy(other.run, other.models, used);
    if (use) yield `run ${other.run.id} ${use}`;
  }
  yield* usersInConfig(used, config);
  for await (const { id, cells } of paged((page) => stores.boards.list(page))) {
    if (cells.some((cell) => cell.run === run.id)) yield `leaderboard ${id} shows it`;
  }
  for await (const dataset of otherDatasets(deleted, stores)) {
    if (dependenciesOfDataset(dataset.origin).runs.includes(run.id))
      yield `it is the provenance of dataset ${pinnedRef(dataset)}`;
  }
}

/** Describes everything else that depends on these dataset versions. The pipeline that wrote one does not. */
async function* usersOfVersions(
  versions: readonly Dataset[],
  deleted: DeletedTogether,
  stores: LockedStores,
): AsyncGenerator<string> {
  const refs = new Set(versions.map(pinnedRef));
  const among = (needed: readonly string[]): string | undefined => {
    const ref = needed.find((each) => refs.has(each));
    return ref && refs.size === 1 ? "it" : ref;
  };
  const names = new Set(versions.map(({ name }) => `${name}@`));
  for await (const { run, models } of otherRunsMentioning([...names], deleted, stores)) {
    const read = among(dependenciesOfRun(run.spec, models).datasets);
    if (read) yield `run ${run.id} reads ${read}`;
  }
  for await (const dataset of otherDatasets(deleted, stores)) {
    const source = among(dependenciesOfDataset(dataset.origin).datasets);
    if (source) yield `dataset ${pinnedRef(dataset)} is derived from ${source}`;
  }
}

function* usersInConfig({ id, adapters }: DependedOnRun, config: Config): Generator<string> {
  for (const [name, { provider, model, model_path, steering }] of Object.entries(config.models)) {
    if (onlyChats(config, provider)) continue;
    const isItsModel = runOfModel(model) === id || (model_path !== undefined && adapters.has(model_path));
    if (isItsModel || parseSource(steering?.direction).run === id) yield `models.${name} in the config names it`;
  }
}

/** A run's adapter paths, without the checkpoints that it inherited from a run that it extends. */
async function ownAdapters({ id, spec }: Run, { runs }: LockedStores): Promise<Set<string>> {
  const pathsOf = async (run: string): Promise<string[]> =>
    (await listAll((page) => runs.checkpoints(run, page))).map((each) => each.sampler_path);
  const inherited = typeof spec.extends === "string" ? await pathsOf(spec.extends) : [];
  return new Set((await pathsOf(id)).filter((path) => !inherited.includes(path)));
}
