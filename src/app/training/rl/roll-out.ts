import type { Message } from "../../../domain/chat/message.ts";
import type { Tokens } from "../../../domain/chat/tokens.ts";
import { hasCode, messageOf } from "../../../domain/errors.ts";
import type { LoadedChatFormat } from "../../../domain/models/model-format.ts";
import { parseSampledReply, renderPrompt } from "../../../domain/models/renderers/rendering.ts";
import { Pcg64 } from "../../../domain/random.ts";
import type { Environment, Problem, Scene } from "../../../domain/training/rl/environment.ts";
import type { Episode, Group, Turn } from "../../../domain/training/rl/episode.ts";
import type { OnPolicySpec } from "../../../domain/training/rl/on-policy-spec.ts";
import type { Rollout, Sampler } from "../../../ports/sampler.ts";

export interface RolloutSetting {
  readonly spec: Pick<OnPolicySpec, "generation" | "max_length">;
  readonly format: Pick<LoadedChatFormat, "renderer" | "profile" | "run">;
  readonly environment: Environment;
  readonly sampler: Sampler;
  readonly groupSize: number;
  /** Names the random stream, as in `[seed, step]`. */
  readonly stream: readonly number[];
  readonly signal: AbortSignal;
}

/**
 * Plays a group of episodes for each problem. All take their turns together: were each to go at its own pace, timing
 * would decide which share a batch, and with it the rounding of their logprobs.
 */
export async function rollOut(problems: readonly Problem[], setting: RolloutSetting): Promise<Group[]> {
  // 31 bits, which every back end takes as they are.
  const seedOf = (...place: number[]): number => new Pcg64([...setting.stream, ...place]).next32() >>> 1;
  const groups = problems.map((problem) => Array.from({ length: setting.groupSize }, () => new Play(problem, setting)));
  await Promise.all(groups.flatMap((plays, group) => plays.map((play) => play.start(seedOf(group)))));

  for (let turn = 1; groups.flat().some(({ observation }) => observation); turn++) {
    const rounds = groups.flatMap((plays, group) =>
      byObservation(plays).map(async ({ prompt, alike }, index) => {
        const rollouts = await sample(prompt, alike.length, seedOf(group, turn, index), setting);
        await Promise.all(rollouts.map((rollout, i) => alike[i]?.act(prompt, rollout)));
      }),
    );
    await Promise.all(rounds);
  }
  return groups.map((plays) => plays.map((play) => play.episode()));
}

/** Episodes that have read the same tokens share a request, so that a remote back end reads the prompt once. */
function byObservation(plays: readonly Play[]): { prompt: Tokens; alike: Play[] }[] {
  const requests = new Map<string, { prompt: Tokens; alike: Play[] }>();
  for (const play of plays) {
    if (!play.observation) continue;
    const key = play.observation.join();
    if (!requests.has(key)) requests.set(key, { prompt: play.observation, alike: [] });
    requests.get(key)?.alike.push(play);
  }
  return [...requests.values()];
}

function sample(prompt: Tokens, count: number, seed: number, setting: RolloutSetting): Promise<Rollout[]> {
  const { spec, format, sampler, signal } = setting;
  const { max_tokens, temperature, top_p: topP, top_k: topK } = spec.generation;
  const maxTokens = Math.min(max_tokens, (spec.max_length ?? Number.POSITIVE_INFINITY) - prompt.length);
  return sampler.sample(
    { prompt, count, maxTokens, temperature, topP, topK, stop: format.renderer.stop, seed },
    signal,
  );
}

/** An episode in the making. */
class Play {
  /** What the policy reads next. Undefined once the episode is over. */
  observation: Tokens | undefined;
  private scene: Scene | undefined;
  private readonly messages: Message[] = [];
  private readonly turns: Turn[] = [];
  private truncated = false;
  private reward: number | undefined;
  private error: string | undefined;

  constructor(
    private readonly problem: Problem,
    private readonly setting: RolloutSetting,
  ) {}

  start(seed: number): Promise<void> {
    return this.advance(async () => {
      this.scene = await this.setting.environment(this.problem, seed);
      return this.scene.messages;
    });
  }

  act(observation: Tokens, { tokens: action, logprobs, stopReason }: Rollout): Promise<void> {
    const { renderer, profile } = this.setting.format;
    const parsed = parseSampledReply({ renderer, tokenizer: profile.tokenizer, prompt: observation }, action);
    this.turns.push({ observation, action, logprobs, stopReason, reply: parsed.message });
    this.messages.push(parsed.message);
    this.truncated = stopReason === "length";
    return this.advance(async () => {
      const { messages = [], reward } = (await this.scene?.react(parsed, this.setting.signal)) ?? {};
      if (reward !== undefined) this.reward = (this.reward ?? 0) + reward;
      return messages;
    });
  }

  episode(): Episode {
    const { problem, turns, messages, truncated, reward, error } = this;
    return { problem, turns, messages, tools: this.scene?.tools ?? [], truncated, reward, error };
  }

  /** Lets the environment speak. It may be a user's code, so its failure ends only this episode. */
  private async advance(speak: () => Promise<readonly Message[]>): Promise<void> {
    const { spec, format, signal } = this.setting;
    this.observation = undefined;
    try {
      const added = await speak();
      if (added.length === 0) return;
      const chat = [...this.messages, ...added];
      const { tokens: observation } = await format.run(renderPrompt, chat, this.scene?.tools, spec.max_length);
      if (!observation) {
        this.truncated = true;
        return;
      }
      this.messages.push(...added);
      this.observation = observation;
    } catch (error) {
      signal.throwIfAborted();
      // Such as under a search tool. The episode is not at fault, and the run waits.
      if (hasCode(error, "storage_unavailable")) throw error;
      this.error = messageOf(error);
    }
  }
}
