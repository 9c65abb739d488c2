import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, rename, rm, stat, writeFile } from "node:fs/promises";
import { isAbsolute, join } from "node:path";
import { TunesmithError } from "../../domain/errors.ts";
import { type BaseModel, withoutVariant } from "../../domain/models/base-model.ts";
import { GRAPH_FILES } from "../../domain/models/embedding-model.ts";
import { PROCESSOR_FILES } from "../../domain/models/export.ts";
import { HubOfflineError, REPO_ID, REPO_PATH } from "../../domain/models/hub.ts";
import type { EnvVars } from "../../domain/operations/access/environment.ts";
import { CONFIG_FILE as ADAPTER_CONFIG, WEIGHTS_FILE as ADAPTER_WEIGHTS } from "../../domain/runs/checkpoint.ts";
import type { DownloadOptions, ModelFolder, ModelHub } from "../../ports/model-hub.ts";
import {
  FolderRevisions,
  noAdapterWeights,
  PICKLED_ADAPTER,
  readAdapterConfig,
  refuseOutputFolder,
} from "./adapter-files.ts";
import { cacheFile } from "./download.ts";
import { COMMIT, HubClient } from "./hub-client.ts";
import { type HubSettings, hubSettings } from "./hub-settings.ts";
import {
  DESCRIPTION_FILES,
  hasGraph,
  hasTokenizer,
  missingWeights,
  noGraph,
  noWeights,
  requireEncoder,
  SENTENCE_TRANSFORMERS_FILES,
  SHARD_INDEX,
  VOCABULARY_FILES,
  WEIGHTS_FILE,
} from "./model-files.ts";
import { RepoCache } from "./repo-cache.ts";

type ModelFileSet = Parameters<ModelHub["fetch"]>[1];

type Snapshot = ModelFolder & { readonly revision: string };

const isGraph = (part: ModelFileSet): boolean => part === "graph" || part === "graph_description";
const isEncoder = (part: ModelFileSet): boolean => part === "encoder" || part === "encoder_description";
const smallFiles = (part: ModelFileSet): string[] => [
  ...(isGraph(part) || isEncoder(part) ? SENTENCE_TRANSFORMERS_FILES : []),
  ...(part === "weights" ? PROCESSOR_FILES : []),
  ...DESCRIPTION_FILES,
];

/** Provides the files of a model from the Hugging Face Hub, a local folder or the built-in models. */
export class HuggingFaceHub implements ModelHub {
  private readonly settings: HubSettings;
  private readonly client: HubClient;
  /**
   * The folder of each built-in model, remembered because computing its path means generating and hashing the weights.
   */
  private readonly builtinFolders = new Map<string, string>();
  private readonly revisions = new FolderRevisions();

  constructor(
    env: EnvVars,
    private readonly builtins: BuiltinModels,
  ) {
    this.settings = hubSettings(env);
    this.client = new HubClient(this.settings);
  }

  async fetch(model: BaseModel, part: ModelFileSet, options: DownloadOptions = {}): Promise<ModelFolder> {
    const source = withoutVariant(model.source);
    const { revision = "main" } = model;
    options.signal?.throwIfAborted();
    if (isAbsolute(source)) return part === "adapter" ? this.adapterFolder(model) : checkFolder(source, part);
    if (source.startsWith("builtin/")) return checkFolder((await this.builtin(source)).path, part, source);
    if (!REPO_ID.test(source) || !REPO_PATH.test(revision)) {
      throw new TunesmithError(
        "unknown_model",
        `"${source}" at "${revision}" is not a Hub id (owner/name) and revision. Name a folder under "models" in the config.`,
      );
    }
    const cache = new RepoCache(this.settings.cacheFolder, source);
    const folder = await this.fromHub(cache, source, revision, part, options);
    const config = part === "description" ? await readAdapterConfig(folder.path) : undefined;
    if (config === undefined) return folder;
    const mayHave = (path: string): boolean => !cache.isAbsent(folder.revision, path);
    const besideModel = cache.has(folder.revision, "config.json") && [WEIGHTS_FILE, SHARD_INDEX].some(mayHave);
    return { ...folder, adapter: { config, besideModel } };
  }

  private async adapterFolder({ source: path, revision: wanted }: BaseModel): Promise<ModelFolder> {
    await checkFolder(path, "adapter");
    const revision = await this.revisions.of(path);
    if (wanted === undefined || wanted === revision) return { path, revision };
    throw new TunesmithError(
      "conflict",
      `The adapter in ${path} has changed: its revision is now ${revision}, not ${wanted}. ` +
        "Put the earlier files back, or start again without that revision.",
    );
  }

  private async builtin(name: string): Promise<ModelFolder> {
    const { folder, models } = this.builtins;
    const files = models[name];
    if (!files) {
      throw new TunesmithError("unknown_model", `There is no ${name}. Built in: ${Object.keys(models).join(", ")}.`);
    }
    const known = this.builtinFolders.get(name);
    const path = known && existsSync(known) ? known : await writeBuiltinModel(folder, name, files());
    this.builtinFolders.set(name, path);
    return { path };
  }

  private async fromHub(
    cache: RepoCache,
    repo: string,
    revision: string,
    part: ModelFileSet,
    options: DownloadOptions,
  ): Promise<Snapshot> {
    const cached = await usableSnapshot(cache, revision, part);
    if (cached && isEncoder(part)) await requireEncoder(cached.path, repo);
    if (this.settings.offline) {
      if (cached) return cached;
      throw new HubOfflineError(
        `${repo} is not in the cache (${this.settings.cacheFolder}), and HF_HUB_OFFLINE is set. Unset it to download the model.`,
      );
    }
    try {
      const commit = COMMIT.test(revision) ? revision : await this.client.commitOf(repo, revision, options.signal);
      const accountedFor = (path: string): boolean => cache.has(commit, path) || cache.isAbsent(commit, path);
      // A snapshot that has no model's config may be the part of an adapter that was downloaded for its tokenizer.
      const isWhole = part !== "description" || cache.has(commit, "config.json") || accountedFor(ADAPTER_CONFIG);
      if (cached?.revision === commit && isWhole && smallFiles(part).every(accountedFor)) return cached;
      await this.download(cache, repo, commit, part, options);
      await cache.setRef(revision, commit);
      return { path: cache.snapshot(commit), revision: commit };
    } catch (error) {
      // As in Python's huggingface_hub, a cached model keeps working when the Hub is down or a token has expired.
      if (cached && error instanceof TunesmithError && error.code !== "unsupported_model") return cached;
      throw error;
    }
  }

  private async download(
    cache: RepoCache,
    repo: string,
    commit: string,
    part: ModelFileSet,
    options: DownloadOptions,
  ): Promise<void> {
    const files = new Map((await this.client.list(repo, commit, options.signal)).map((file) => [file.path, file]));
    const take = (path: string): Promise<void> =>
      cacheFile(this.client, cache, { repo, commit, path }, files.get(path), options);

    const graph = GRAPH_FILES.find((path) => files.has(path));
    if (isGraph(part) && !graph) throw noGraph(repo);
    if (isEncoder(part)) {
      await take("config.json");
      await requireEncoder(cache.snapshot(commit), repo);
      if (!files.has(WEIGHTS_FILE) && !files.has(SHARD_INDEX)) throw noWeights(repo, WEIGHTS_FILE);
    }
    if (!isGraph(part) && !isEncoder(part)) await take(ADAPTER_CONFIG);
    if (files.has(ADAPTER_CONFIG)) {
      // These marks tell, without the network, that no whole model is beside the adapter.
      for (const path of [WEIGHTS_FILE, SHARD_INDEX]) if (!files.has(path)) await take(path);
    }
    for (const path of [...smallFiles(part), ...(files.has("tokenizer.json") ? [] : VOCABULARY_FILES)])
      await take(path);
    if (part === "adapter") {
      if (!files.has(ADAPTER_WEIGHTS)) throw noAdapterWeights(repo, files.has(PICKLED_ADAPTER));
      await take(ADAPTER_WEIGHTS);
    }
    if (part === "graph" && graph) await take(graph);
    if (part !== "weights" && part !== "encoder") return;
    await take(WEIGHTS_FILE);
    if (!files.has(WEIGHTS_FILE)) await take(SHARD_INDEX);
    const shards = await missingWeights(cache.snapshot(commit));
    const absent = shards.find((shard) => !files.has(shard));
    if (absent) throw noWeights(repo, absent);
    for (const shard of shards) await take(shard);
  }
}

async function usableSnapshot(cache: RepoCache, revision: string, part: ModelFileSet): Promise<Snapshot | undefined> {
  const commit = await cache.commitOf(revision);
  if (!commit) return undefined;
  const path = cache.snapshot(commit);
  const accountedFor = (file: string): boolean => cache.has(commit, file) || cache.isAbsent(commit, file);
  if (part === "adapter" || (part === "description" && cache.has(commit, ADAPTER_CONFIG))) {
    // An adapter need not have a tokenizer or a template, but it must be known whether it has.
    const isKnown = ["tokenizer.json", "tokenizer_config.json", "chat_template.jinja"].every(accountedFor);
    const hasWeights =
      part === "description" || (cache.has(commit, ADAPTER_CONFIG) && cache.has(commit, ADAPTER_WEIGHTS));
    return isKnown && hasWeights ? { path, revision: commit } : undefined;
  }
  const hasRest = isGraph(part) ? hasGraph(path) : part === "description" || (await missingWeights(path)).length === 0;
  const usable = hasTokenizer(path) && hasRest;
  return usable ? { path, revision: commit } : undefined;
}

async function checkFolder(path: string, part: ModelFileSet, name = path): Promise<ModelFolder> {
  if (!(await stat(path).catch(() => undefined))?.isDirectory()) {
    throw new TunesmithError("unknown_model", `${path} is not a folder. Name the one that holds the model's files.`);
  }
  if (isGraph(part) && !hasGraph(path)) throw noGraph(name);
  if (isEncoder(part)) await requireEncoder(path, name);
  const [missing] = part === "weights" || isEncoder(part) ? await missingWeights(path) : [];
  if (missing) throw noWeights(path, missing);
  const has = (file: string): boolean => existsSync(join(path, file));
  if (part === "adapter" && !has(ADAPTER_WEIGHTS)) throw noAdapterWeights(path, has(PICKLED_ADAPTER));
  if (part !== "description") return { path };
  await refuseOutputFolder(path);
  const config = await readAdapterConfig(path);
  const besideModel = has("config.json") && [WEIGHTS_FILE, SHARD_INDEX].some(has);
  return config === undefined ? { path } : { path, adapter: { config, besideModel } };
}

type ModelFiles = Readonly<Record<string, Uint8Array | string>>;

/** The models that tunesmith generates itself, which need no download. */
interface BuiltinModels {
  /** The folder under which the built-in models are written. */
  readonly folder: string;
  readonly models: Readonly<Record<string, () => ModelFiles>>;
}

/** Writes a built-in model's folder atomically. The name holds a content hash, so an upgrade never reads old files. */
async function writeBuiltinModel(parent: string, name: string, files: ModelFiles): Promise<string> {
  const hash = createHash("sha256");
  for (const [file, content] of Object.entries(files)) hash.update(`${file}\0${content.length}\0`).update(content);
  const folder = join(parent, `${name.replace("/", "--")}-${hash.digest("hex").slice(0, 12)}`);
  if (existsSync(folder)) return folder;

  await mkdir(parent, { recursive: true });
  const draft = await mkdtemp(`${folder}.draft-`);
  try {
    for (const [file, content] of Object.entries(files)) await writeFile(join(draft, file), content, { flush: true });
    await rename(draft, folder);
  } catch (error) {
    await rm(draft, { recursive: true, force: true });
    // It is not an error if another process wrote the same folder first.
    if (!existsSync(folder)) throw error;
  }
  return folder;
}
