import { randomUUID } from "node:crypto";
import { LRUCache } from "lru-cache";
import { getOrCreate } from "../../domain/collections.ts";
import type { BaseModel } from "../../domain/models/base-model.ts";
import { type LoadedChatFormat, promptIncludesDate } from "../../domain/models/model-format.ts";
import type { ChatSettings, ModelProfile } from "../../domain/models/model-profile.ts";
import type { PinnedModel } from "../../domain/models/pinned-model.ts";
import { defaultRendererName } from "../../domain/models/renderers/default-renderer.ts";
import { today } from "../../domain/models/renderers/prompt-date.ts";
import type { Renderer } from "../../domain/models/renderers/renderer.ts";
import { createRenderer } from "../../domain/models/renderers/renderers.ts";
import { type ExportSettings, readPreamble } from "../../domain/serving/export/template-preamble.ts";
import type { DownloadOptions, ModelHub } from "../../ports/model-hub.ts";
import type { TokenizerLoader } from "../../ports/tokenizer-loader.ts";
import type { ProcessOffloader } from "../process-pool/offloader.ts";

/** The number of tokenizers to keep. A large one takes a second to load and hundreds of megabytes of memory. */
const MAX_ENTRIES = 6;
/** The number of renderers to keep for each tokenizer. A format that includes the date needs one for each day. */
const MAX_RENDERERS = 16;
/** How long to cache a branch or a folder, which can change. A commit is cached without a time limit. */
export const RECHECK_MS = 10_000;

interface CachedTokenizer {
  readonly base: BaseModel;
  readonly folder: string;
  readonly loadId: string;
  readonly profile: ModelProfile;
  /** The renderer and the system prompt that are recorded in a folder that tunesmith exported. */
  readonly settings?: ExportSettings;
  readonly renderers: LRUCache<string, Renderer>;
}

type ChatFormatRequest = Pick<PinnedModel, "base"> & Partial<PinnedModel>;

/** Caches the most recently used tokenizers, each with its compiled renderers. */
export class FormatCache {
  private readonly entries = new LRUCache<string, CachedTokenizer>({ max: MAX_ENTRIES });

  constructor(
    private readonly hub: ModelHub,
    private readonly tokenizers: TokenizerLoader,
    private readonly offloader: ProcessOffloader,
  ) {}

  /** Loads a model's chat format, with its `base` revision pinned, and a `promptDate` if its prompts need one. */
  async get(
    request: ChatFormatRequest,
    fetching?: DownloadOptions,
  ): Promise<LoadedChatFormat & Pick<PinnedModel, "base" | "promptDate">> {
    const { chatSettings } = request;
    const entry =
      this.entries.get(keyOf(request.base, chatSettings)) ?? (await this.load(request.base, chatSettings, fetching));
    const { base, folder, loadId, profile, settings, renderers } = entry;
    const rendererName = request.renderer ?? settings?.renderer ?? defaultRendererName(profile, base.source);
    // A checkpoint does not inherit the system prompt of an exported base: it was trained with its own, or with none.
    const systemPrompt = request.systemPrompt ?? (request.samplerPath ? undefined : settings?.system_prompt);
    const promptDate = promptIncludesDate(rendererName, profile) ? (request.promptDate ?? today()) : undefined;
    const key = JSON.stringify([rendererName, promptDate]);
    const renderer = getOrCreate(renderers, key, () => createRenderer(rendererName, profile, promptDate));
    const names = { source: base.source, rendererName, systemPrompt };
    const address = { ...names, folder, loadId, promptDate, chatSettings };
    const format = this.offloader.withRun({ ...names, profile, renderer }, address);
    return { ...format, base, promptDate };
  }

  private async load(
    model: BaseModel,
    replaced: ChatSettings | undefined,
    fetching?: DownloadOptions,
  ): Promise<CachedTokenizer> {
    const { path, revision } = await this.hub.fetch(model, "description", fetching);
    const base = { source: model.source, revision };
    const known = revision === undefined ? undefined : this.entries.get(keyOf(base, replaced));
    const entry = known ?? {
      base,
      folder: path,
      loadId: randomUUID(),
      ...readPreamble(await this.tokenizers.load(path, replaced)),
      renderers: new LRUCache<string, Renderer>({ max: MAX_RENDERERS }),
    };
    this.entries.set(keyOf(model, replaced), entry, { ttl: RECHECK_MS });
    if (revision !== undefined) this.entries.set(keyOf(base, replaced), entry, { ttl: 0 });
    return entry;
  }
}

function keyOf({ source, revision }: BaseModel, replaced: ChatSettings | undefined): string {
  return JSON.stringify([source, revision, replaced]);
}
