import type { Tokens } from "../../domain/chat/tokens.ts";
import { hasCode } from "../../domain/errors.ts";
import { unlessAborted } from "../../domain/unless-aborted.ts";
import type { Clock } from "../../ports/clock.ts";
import type { OnToken, Rollout, SampleRequest, Sampler, TokenScores } from "../../ports/sampler.ts";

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

  sample(request: SampleRequest, signal?: AbortSignal, onToken?: OnToken): Promise<Rollout[]> {
    let streamed = false;
    const relay: OnToken = (...sampled) => {
      streamed = true;
      onToken?.(...sampled);
    };
    return this.use(
      (sampler) => sampler.sample(request, signal, onToken && relay),
      signal,
      () => !streamed,
    );
  }

  /** Scores each token but the first, with the `top` likeliest tokens in its place if the back end can list them. */
  score(tokens: Tokens, top: number, signal: AbortSignal): Promise<readonly TokenScores[]> {
    return this.use(async (sampler) => {
      if (top > 0 && sampler.topLogprobs) return sampler.topLogprobs(tokens, top, signal);
      return (await sampler.logprobs(tokens, signal)).map((logprob) => ({ logprob }));
    }, signal);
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

  private async use<T>(
    work: (sampler: Sampler) => Promise<T>,
    signal?: AbortSignal,
    mayRepeat = () => true,
  ): Promise<T> {
    signal?.throwIfAborted();
    this.calls++;
    this.cancelIdleTimer?.();
    try {
      return await this.attempt(work, signal).catch((error) => {
        // Retry once, because a back end that crashed while idle is only discovered by the next call.
        if (!mayRepeat() || !hasCode(error, "backend_crashed")) throw error;
        return this.attempt(work, signal);
      });
    } finally {
      if (--this.calls === 0) this.releaseWhenIdle();
    }
  }

  private async attempt<T>(work: (sampler: Sampler) => Promise<T>, signal?: AbortSignal): Promise<T> {
    this.current ??= this.startOpening();
    const opening = this.current;
    try {
      const sampler = await unlessAborted(opening.sampler, signal);
      opening.opened = true;
      return await work(sampler);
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
