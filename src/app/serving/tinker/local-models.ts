import { inject, injectable } from "inversify";
import { TunesmithError } from "../../../domain/errors.ts";
import { BUILTIN_TINY } from "../../../domain/models/base-model.ts";
import type { PinnedModel } from "../../../domain/models/pinned-model.ts";
import type { ModelHub } from "../../../ports/model-hub.ts";
import type { Config } from "../../config/config.ts";
import { type LoadedModel, Models } from "../../models/models.ts";
import { TOKENS } from "../../tokens.ts";

/** The models that Tinker clients may use: those that the embedded engine runs. Nothing is relayed to a provider. */
@injectable()
export class LocalModels {
  constructor(
    @inject(TOKENS.config) private readonly config: Config,
    @inject(TOKENS.hub) private readonly hub: ModelHub,
    @inject(Models) private readonly models: Models,
  ) {}

  async resolve(name: string): Promise<PinnedModel> {
    const { pinned } = await this.models.resolve(name);
    if (this.isLocal(pinned.provider)) return pinned;
    throw new TunesmithError("unsupported_model", `${name} runs on ${pinned.provider}. Point the client there.`);
  }

  load(pinned: PinnedModel): Promise<LoadedModel> {
    return this.models.load(pinned);
  }

  /** Lists the configured models that can run locally. The Hub's are too many to list, so `wanted` adds one by name. */
  async catalogue(wanted?: string): Promise<{ name: string; contextLength: number | undefined }[]> {
    const configured = Object.entries(this.config.models).filter(([, { provider }]) => this.isLocal(provider));
    const names = wanted === undefined ? [] : [wanted];
    const entries = Array.from(new Set([BUILTIN_TINY, ...configured.map(([name]) => name), ...names]), async (name) => {
      try {
        return [{ name, contextLength: (await this.load(await this.resolve(name))).contextLength }];
      } catch (error) {
        if (error instanceof TunesmithError) return [];
        throw error;
      }
    });
    return (await Promise.all(entries)).flat();
  }

  /** Returns a tokenizer name that transformers can load: a Hub id, or else the model's folder on this machine. */
  async tokenizerOf({ base }: PinnedModel): Promise<string> {
    return base.revision ? base.source : (await this.hub.fetch(base, "description")).path;
  }

  private isLocal(provider: string): boolean {
    return this.config.providers[provider]?.type === "local";
  }
}
