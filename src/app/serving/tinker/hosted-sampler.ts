import type { Tokens } from "../../../domain/chat/tokens.ts";
import { hasCode, TunesmithError } from "../../../domain/errors.ts";
import type { Sampler } from "../../../ports/sampler.ts";

export interface SamplerInfo {
  readonly baseModel: string;
  readonly modelPath?: string;
  /** The default stop tokens, for a request that gives none. */
  readonly eosIds: Tokens;
  readonly contextLength: number | undefined;
}

/**
 * A Tinker sampling session. Its sampler can be unloaded to free memory and is reloaded on the next use, unless its
 * weights were an unsaved snapshot.
 */
export class HostedSampler {
  private opening: Promise<Sampler> | undefined;
  private users = 0;

  constructor(
    readonly info: SamplerInfo,
    private readonly open: () => Promise<Sampler>,
  ) {}

  static ofSnapshot(info: SamplerInfo, snapshot: Sampler): HostedSampler {
    const hosted = new HostedSampler(info, async () => {
      throw new TunesmithError(
        "not_found",
        "These unnamed weights are no longer in memory. To keep weights, name them with save_weights_for_sampler.",
      );
    });
    hosted.opening = Promise.resolve(snapshot);
    return hosted;
  }

  get idle(): boolean {
    return this.users === 0;
  }

  async use<T>(work: (sampler: Sampler) => Promise<T>): Promise<T> {
    this.users++;
    this.opening ??= this.open();
    const { opening } = this;
    let sampler: Sampler | undefined;
    try {
      sampler = await opening;
      return await work(sampler);
    } catch (error) {
      if (this.opening === opening && (!sampler || hasCode(error, "backend_crashed"))) this.opening = undefined;
      throw error;
    } finally {
      this.users--;
    }
  }

  async unload(): Promise<void> {
    const { opening } = this;
    this.opening = undefined;
    // A failure to open the sampler has already been reported to the request that waited for it.
    await (await opening?.catch(() => undefined))?.close();
  }
}
