import type { Tokens } from "../../../domain/chat/tokens.ts";
import { hasCode, TunesmithError } from "../../../domain/errors.ts";
import type { Sampler } from "../../../ports/sampler.ts";

export interface SamplerOrigin {
  readonly baseModel: string;
  readonly modelPath?: string;
  /** Where sampling ends when a request does not say. */
  readonly eosIds: Tokens;
  readonly contextLength: number | undefined;
}

/** A sampling session. It can be put to rest to free its memory, and opens again when used, unless it is a snapshot. */
export class HostedSampler {
  private opening: Promise<Sampler> | undefined;
  private users = 0;

  constructor(
    readonly origin: SamplerOrigin,
    private readonly open: () => Promise<Sampler>,
  ) {}

  static ofSnapshot(origin: SamplerOrigin, snapshot: Sampler): HostedSampler {
    const hosted = new HostedSampler(origin, async () => {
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

  async rest(): Promise<void> {
    const { opening } = this;
    this.opening = undefined;
    // Whoever waited for it to open has heard why it did not.
    await (await opening?.catch(() => undefined))?.close();
  }
}
