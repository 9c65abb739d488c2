import type { Message } from "../../../domain/chat/message.ts";
import type { Tokens } from "../../../domain/chat/tokens.ts";
import { hasCode, messageOf } from "../../../domain/errors.ts";
import type { LoadedChatFormat } from "../../../domain/models/model-format.ts";
import { parseSampledReply, renderPrompt } from "../../../domain/models/renderers/rendering.ts";
import { Pcg64 } from "../../../domain/random.ts";
import type { Environment, EnvironmentState, Problem } from "../../../domain/training/rl/environments/environment.ts";
import type { Episode, EpisodeGroup, EpisodeTurn } from "../../../domain/training/rl/episode.ts";
import type { OnPolicySpec } from "../../../domain/training/rl/on-policy-spec.ts";
import type { Rollout, Sampler } from "../../../ports/sampler.ts";

export interface RolloutContext {
  readonly spec: Pick<OnPolicySpec, "generation" | "max_length">;
  readonly format: Pick<LoadedChatFormat, "renderer" | "profile" | "run">;
  readonly environment: Environment;
  readonly sampler: Sampler;
  readonly groupSize: number;
  /** The numbers from which all sampling seeds are derived, such as `[seed, step]`. */
  readonly stream: readonly number[];
  readonly signal: AbortSignal;
}

/**
 * Samples a group of episodes for each problem. All episodes advance one turn at a time, together. Otherwise timing
 * would decide which of them share a batch, and that would change the rounding of their logprobs.
 */
export async function rollOut(problems: readonly Problem[], context: RolloutContext): Promise<EpisodeGroup[]> {
  // Seeds have 31 bits, so that every back end accepts them unchanged.
  const seedOf = (...place: number[]): number => new Pcg64([...context.stream, ...place]).next32() >>> 1;
  const groups = problems.map((problem) =>
    Array.from({ length: context.groupSize }, () => new EpisodeBuilder(problem, context)),
  );
  await Promise.all(groups.flatMap((builders, group) => builders.map((builder) => builder.start(seedOf(group)))));

  for (let turn = 1; groups.flat().some(({ observation }) => observation); turn++) {
    const requests = groups.flatMap((builders, group) =>
      byObservation(builders).map(async ({ prompt, members }, index) => {
        const rollouts = await sample(prompt, members.length, seedOf(group, turn, index), context);
        await Promise.all(rollouts.map((rollout, i) => members[i]?.act(prompt, rollout)));
      }),
    );
    await Promise.all(requests);
  }
  return groups.map((builders) => builders.map((builder) => builder.episode()));
}

/** Groups episodes with the same prompt into one request, so that a remote back end processes the prompt once. */
function byObservation(builders: readonly EpisodeBuilder[]): { prompt: Tokens; members: EpisodeBuilder[] }[] {
  const requests = new Map<string, { prompt: Tokens; members: EpisodeBuilder[] }>();
  for (const builder of builders) {
    if (!builder.observation) continue;
    const key = builder.observation.join();
    if (!requests.has(key)) requests.set(key, { prompt: builder.observation, members: [] });
    requests.get(key)?.members.push(builder);
  }
  return [...requests.values()];
}

function sample(prompt: Tokens, count: number, seed: number, context: RolloutContext): Promise<Rollout[]> {
  const { spec, format, sampler, signal } = context;
  const { max_tokens, temperature, top_p: topP, top_k: topK } = spec.generation;
  const maxTokens = Math.min(max_tokens, (spec.max_length ?? Number.POSITIVE_INFINITY) - prompt.length);
  return sampler.sample(
    { prompt, count, maxTokens, temperature, topP, topK, stop: format.renderer.stop, seed },
    signal,
  );
}

/** Builds one episode turn by turn, from the policy's replies and the environment's responses. */
class EpisodeBuilder {
  /** The prompt for the policy's next reply, or undefined once the episode is over. */
  observation: Tokens | undefined;
  private state: EnvironmentState | undefined;
  private readonly messages: Message[] = [];
  private readonly turns: EpisodeTurn[] = [];
  private truncated = false;
  private reward: number | undefined;
  private error: string | undefined;

  constructor(
    private readonly problem: Problem,
    private readonly context: RolloutContext,
  ) {}

  start(seed: number): Promise<void> {
    return this.advance(async () => {
      this.state = await this.context.environment(this.problem, seed);
      return this.state.messages;
    });
  }

  act(observation: Tokens, { tokens: action, logprobs, stopReason }: Rollout): Promise<void> {
    const { renderer, profile } = this.context.format;
    const parsed = parseSampledReply(
      { renderer, tokenizer: profile.tokenizer, prompt: observation, tools: this.state?.tools },
      action,
    );
    this.turns.push({ observation, action, logprobs, stopReason, reply: parsed.message });
    this.messages.push(parsed.message);
    this.truncated = stopReason === "length";
    return this.advance(async () => {
      const { messages = [], reward } = (await this.state?.react(parsed, this.context.signal)) ?? {};
      if (reward !== undefined) this.reward = (this.reward ?? 0) + reward;
      return messages;
    });
  }

  episode(): Episode {
    const { problem, turns, messages, truncated, reward, error } = this;
    return { problem, turns, messages, tools: this.state?.tools ?? [], truncated, reward, error };
  }

  /** Adds the environment's next messages. It may be a user's code, so an error ends only this episode. */
  private async advance(nextMessages: () => Promise<readonly Message[]>): Promise<void> {
    const { spec, format, signal } = this.context;
    this.observation = undefined;
    try {
      const added = await nextMessages();
      if (added.length === 0) return;
      const chat = [...this.messages, ...added];
      const { tokens: observation } = await format.run(renderPrompt, chat, this.state?.tools, spec.max_length);
      if (!observation) {
        this.truncated = true;
        return;
      }
      this.messages.push(...added);
      this.observation = observation;
    } catch (error) {
      signal.throwIfAborted();
      // A storage outage, for example during a search tool's call, is not the episode's fault, so the run waits.
      if (hasCode(error, "storage_unavailable")) throw error;
      this.error = messageOf(error);
    }
  }
}
