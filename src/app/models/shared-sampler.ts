import { hasCode } from "../../domain/errors.ts";
import { unlessAborted } from "../../domain/unless-aborted.ts";
import type { Clock } from "../../ports/clock.ts";
import type { OnToken, Rollout, SampleRequest, Sampler } from "../../ports/sampler.ts";

/** How long an unused sampler stays open. This is longer than a person takes to read a reply and type again. */
export const IDLE_MS = 5 * 60_000;

interface SamplerHandle {
  readonly sampler: Promise<Sampler>;
  readonly abandon: AbortController;
  opened: boolean;
}

/** Shares a model's sampler so that concurrent calls are batched. The sampler opens on demand and closes when idle. */
export class SharedSampler {
  private current: SamplerHandle | undefined;
  private calls = 0;
  private cancelIdleTimer: (() => void) | undefined;

  constructor(
    private readonly open: (signal: AbortSignal) => Promise<Sampler>,
    private readonly clock: Clock,
  ) {}

  async sample(request: SampleRequest, signal?: AbortSignal, onToken?: OnToken): Promise<Rollout[]> {
    signal?.throwIfAborted();
    this.calls++;
    this.cancelIdleTimer?.();
    let streamed = false;
    const relay: OnToken = (...sampled) => {
      streamed = true;
      onToken?.(...sampled);
    };
    const attempt = (): Promise<Rollout[]> => this.attempt(request, signal, onToken && relay);
    try {
      return await attempt().catch((error) => {
        // Retry once, because a back end that crashed while idle is only discovered by the next call.
        if (streamed || !hasCode(error, "backend_crashed")) throw error;
        return attempt();
      });
    } finally {
      if (--this.calls === 0) this.releaseWhenIdle();
    }
  }

  /** Closes the sampler. The next call opens it again. */
  async release(): Promise<void> {
    const opening = this.current;
    this.current = undefined;
    this.cancelIdleTimer?.();
    opening?.abandon.abort();
    // Errors are ignored, because no caller is waiting for this sampler any more.
    await opening?.sampler.then((sampler) => sampler.close()).catch(() => {});
  }

  private async attempt(request: SampleRequest, signal?: AbortSignal, onToken?: OnToken): Promise<Rollout[]> {
    this.current ??= this.startOpening();
    const opening = this.current;
    try {
      const sampler = await unlessAborted(opening.sampler, signal);
      opening.opened = true;
      return await sampler.sample(request, signal, onToken);
    } catch (error) {
      const broken = opening.opened ? hasCode(error, "backend_crashed") : !signal?.aborted;
      if (broken && this.current === opening) void this.release();
      throw error;
    }
  }

  private startOpening(): SamplerHandle {
    const abandon = new AbortController();
    return { sampler: this.open(abandon.signal), abandon, opened: false };
  }

  private releaseWhenIdle(): void {
    // If the sampler is still opening, release it now, to stop a download that no caller is waiting for.
    if (this.current?.opened) this.cancelIdleTimer = this.clock.after(IDLE_MS, () => void this.release());
    else void this.release();
  }
}
