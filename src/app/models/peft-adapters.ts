import { isAbsolute } from "node:path";
import { inject, injectable } from "inversify";
import { LRUCache } from "lru-cache";
import { getOrCreate } from "../../domain/collections.ts";
import { hasCode, TunesmithError } from "../../domain/errors.ts";
import { type AdapterChatFormat, adapterChatFormat } from "../../domain/models/adapter-chat-format.ts";
import type { BaseModel } from "../../domain/models/base-model.ts";
import { type PeftAdapter, peftPath } from "../../domain/models/peft-adapter.ts";
import { cannotLoadAdapter, parsePeftConfig, recordedHubModel } from "../../domain/models/peft-config.ts";
import type { Backend } from "../../ports/backend.ts";
import type { DownloadOptions, ModelFolder, ModelHub } from "../../ports/model-hub.ts";
import type { TokenizerLoader } from "../../ports/tokenizer-loader.ts";
import type { ModelEntry } from "../config/config.ts";
import { TOKENS } from "../tokens.ts";
import { RECHECK_MS } from "./format-cache.ts";
import type { UnpinnedModel } from "./model-names.ts";

/** Matches the end of a quantized copy's Hub id, as in unsloth/Qwen3-4B-unsloth-bnb-4bit. */
const QUANTIZED_SUFFIX = /(-unsloth)?-bnb-[48]bit$/i;
const BASE_MODEL_ADVICE = "set base_model in the adapter's entry under `models`, or give `models add` its --base-model";

/** Recognises a folder or a Hub id that holds a PEFT adapter, and pins it as a checkpoint of its base model. */
@injectable()
export class PeftAdapters {
  /** What Hub ids were found to hold, so that a served chat does not have to ask the Hub. */
  private readonly onHub = new LRUCache<string, ModelFolder>({ max: 256, ttl: RECHECK_MS });
  /** The chat formats of the adapters that have passed their checks, by checkpoint path. */
  private readonly formats = new LRUCache<string, Promise<AdapterChatFormat>>({ max: 64 });

  constructor(
    @inject(TOKENS.hub) private readonly hub: ModelHub,
    @inject(TOKENS.tokenizers) private readonly tokenizers: TokenizerLoader,
    @inject(TOKENS.backends) private readonly backends: ReadonlyMap<string, Backend>,
  ) {}

  /** An adapter on the Hub is downloaded, because its tensors have to be checked. Any other model only gets its commit. */
  async pin(named: UnpinnedModel, entry: ModelEntry | undefined, fetching?: DownloadOptions): Promise<UnpinnedModel> {
    const { source } = named.base;
    const found = await this.describe(named.base, fetching);
    if (!found.adapter || entry?.ignore_adapter) {
      if (entry?.base_model === undefined) return { ...named, base: { source, revision: found.revision } };
      throw new TunesmithError("unsupported_model", `${source} is not a PEFT adapter, so leave base_model out.`);
    }
    if (found.adapter.besideModel && entry?.base_model === undefined) {
      throw new TunesmithError(
        "unsupported_model",
        `${source} holds both a whole model and a PEFT adapter, which may already be merged into it. In an entry ` +
          "under `models`, set ignore_adapter: true for the whole model, or set base_model to apply the adapter.",
      );
    }
    const backend = this.backends.get(named.provider);
    if (!backend?.adapterShape) {
      throw cannotLoadAdapter(source, `the back end "${named.provider}" cannot be sent one`, "Use `local`.");
    }
    const base = await this.baseOf(source, found.adapter.config, entry?.base_model, fetching);
    const wanted = { source, revision: found.revision ?? named.base.revision };
    const { path, revision = "" } = await this.hub.fetch(wanted, "adapter", fetching);
    const adapter: PeftAdapter = { source, revision, base: base.model };
    const samplerPath = peftPath(adapter);
    const format = await getOrCreate(this.formats, samplerPath, async () => {
      try {
        await backend.describe(base.model).catch(asFaultOfBase(source));
        await backend.adapterShape?.(adapter);
        const ofBase = await this.tokenizers.load(base.path).catch(asFaultOfBase(source));
        const saved = await this.tokenizers.loadAdapter(path, base.path).catch((error) => {
          if (!hasCode(error, "unsupported_model")) throw error;
          throw cannotLoadAdapter(source, error.message.replace(/\.$/, ""), "Check that this is its base model.");
        });
        return adapterChatFormat(saved, ofBase, base.model.source);
      } catch (error) {
        this.formats.delete(samplerPath);
        throw error;
      }
    });
    return { ...named, ...format, base: base.model, samplerPath, renderer: named.renderer ?? format.renderer };
  }

  private async baseOf(
    source: string,
    configText: string,
    given: string | undefined,
    fetching?: DownloadOptions,
  ): Promise<{ model: BaseModel; path: string }> {
    const config = parsePeftConfig(configText, source);
    const recorded = config.base_model_name_or_path ?? "";
    // A request can name any adapter on the Hub, so such an adapter must not be able to name a folder here.
    const folder = isAbsolute(source) && isAbsolute(recorded) ? { source: recorded } : undefined;
    const model: BaseModel | undefined = given ? { source: given } : (recordedHubModel(config) ?? folder);
    if (!model) {
      const reason = recorded ? `is the folder "${recorded}" of wherever it was trained` : "is not recorded";
      throw cannotLoadAdapter(source, `its base model ${reason}`, `To name the base model, ${BASE_MODEL_ADVICE}.`);
    }
    if (QUANTIZED_SUFFIX.test(model.source)) {
      throw cannotLoadAdapter(
        source,
        `its base model ${model.source} is quantized with bitsandbytes, which the engine cannot read`,
        `To apply it to the unquantized weights, with slightly different results, ${BASE_MODEL_ADVICE}. ` +
          `Those are probably ${model.source.replace(QUANTIZED_SUFFIX, "")}.`,
      );
    }
    const { path, revision, adapter } = await this.describe(model, fetching).catch(asFaultOfBase(source));
    if (adapter && !adapter.besideModel) {
      const advice = "Merge that one into its own base model, and name the result as base_model.";
      throw cannotLoadAdapter(source, `its base model ${model.source} is an adapter too`, advice);
    }
    return { model: { source: model.source, revision }, path };
  }

  private async describe(model: BaseModel, fetching?: DownloadOptions): Promise<ModelFolder> {
    const key = JSON.stringify([model.source, model.revision]);
    const known = this.onHub.get(key);
    if (known) return known;
    const found = await this.hub.fetch(model, "description", fetching);
    if (found.revision !== undefined) this.onHub.set(key, found);
    return found;
  }
}

/** Explains an error about a base model, which the user may never have named. */
function asFaultOfBase(source: string): (error: unknown) => never {
  return (error) => {
    if (!hasCode(error, "unknown_model", "unsupported_model")) throw error;
    const advice = `${error.message} To name another base model, ${BASE_MODEL_ADVICE}.`;
    throw cannotLoadAdapter(source, "its base model cannot be loaded", advice);
  };
}
