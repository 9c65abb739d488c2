import { randomUUID } from "node:crypto";
import { LRUCache } from "lru-cache";
import type { BaseModel } from "../../domain/models/base-model.ts";
import { type LoadedChatFormat, promptIncludesDate } from "../../domain/models/model-format.ts";
import type { ModelProfile } from "../../domain/models/model-profile.ts";
import type { PinnedModel } from "../../domain/models/pinned-model.ts";
import { defaultRendererName } from "../../domain/models/renderers/default-renderer.ts";
import { today } from "../../domain/models/renderers/prompt-date.ts";
import type { Renderer } from "../../domain/models/renderers/renderer.ts";
import { createRenderer } from "../../domain/models/renderers/renderers.ts";
import { type ExportSettings, readPreamble } from "../../domain/serving/export/template-preamble.ts";
import type { DownloadOptions, ModelHub } from "../../ports/model-hub.ts";
import type { TokenizerLoader } from "../../ports/tokenizer-loader.ts";
import type { Offloader } from "../process-pool/offloader.ts";

/** A large tokenizer takes a second to load and some hundred megabytes to hold. */
const MAX_ENTRIES = 6;
/** A format that states the date has a renderer for each day. */
const MAX_RENDERERS = 16;
/** A commit never changes, but a branch moves and a folder can be edited. */
const RECHECK_MS = 10_000;

interface Entry {
  readonly base: BaseModel;
  readonly folder: string;
  readonly loadId: string;
  readonly profile: ModelProfile;
  /** Of a folder that was exported from here. */
  readonly settings?: ExportSettings;
  readonly renderers: LRUCache<string, Renderer>;
}

type Wanted = Pick<PinnedModel, "base"> & Partial<PinnedModel>;

/** Keeps the latest tokenizers loaded, each with its compiled renderers. */
export class FormatCache {
  private readonly entries = new LRUCache<string, Entry>({ max: MAX_ENTRIES });

  constructor(
    private readonly hub: ModelHub,
    private readonly tokenizers: TokenizerLoader,
    private readonly offloader: Offloader,
  ) {}

  /** `base` comes back with its revision pinned, and `promptDate` only if the format states it. */
  async get(
    wanted: Wanted,
    fetching?: DownloadOptions,
  ): Promise<LoadedChatFormat & Pick<PinnedModel, "base" | "promptDate">> {
    const entry = this.entries.get(keyOf(wanted.base)) ?? (await this.load(wanted.base, fetching));
    const { base, folder, loadId, profile, settings, renderers } = entry;
    const rendererName = wanted.renderer ?? settings?.renderer ?? defaultRendererName(profile, base.source);
    // A checkpoint on top of an exported folder has a prompt of its own, or was trained without one.
    const systemPrompt = wanted.systemPrompt ?? (wanted.samplerPath ? undefined : settings?.system_prompt);
    const promptDate = promptIncludesDate(rendererName, profile) ? (wanted.promptDate ?? today()) : undefined;
    const key = JSON.stringify([rendererName, promptDate]);
    const renderer = renderers.get(key) ?? createRenderer(rendererName, profile, promptDate);
    renderers.set(key, renderer);
    const names = { source: base.source, rendererName, systemPrompt };
    const format = this.offloader.withRun({ ...names, profile, renderer }, { ...names, folder, loadId, promptDate });
    return { ...format, base, promptDate };
  }

  private async load(model: BaseModel, fetching?: DownloadOptions): Promise<Entry> {
    const { path, revision } = await this.hub.fetch(model, "description", fetching);
    const base = { source: model.source, revision };
    const known = revision === undefined ? undefined : this.entries.get(keyOf(base));
    const entry = known ?? {
      base,
      folder: path,
      loadId: randomUUID(),
      ...readPreamble(await this.tokenizers.load(path)),
      renderers: new LRUCache<string, Renderer>({ max: MAX_RENDERERS }),
    };
    this.entries.set(keyOf(model), entry, { ttl: RECHECK_MS });
    if (revision !== undefined) this.entries.set(keyOf(base), entry, { ttl: 0 });
    return entry;
  }
}

function keyOf({ source, revision }: BaseModel): string {
  return JSON.stringify([source, revision]);
}
