import type { LoadedChatFormat } from "../../../domain/models/model-format.ts";
import { toDatum } from "../../../domain/training/datum.ts";
import { meanNll } from "../../../domain/training/metrics.ts";
import type { Episode } from "../../../domain/training/rl/episode.ts";
import { targetExample } from "../../../domain/training/rl/rewards/answer.ts";
import type { Trainer } from "../../../ports/trainer.ts";

/** What `sft` would measure on the rows' targets. No reward touches it, so it shows one that is being gamed. */
export async function targetNll(
  episodes: readonly Episode[],
  trainer: Trainer,
  format: LoadedChatFormat,
  { maxLength, signal }: { maxLength?: number; signal: AbortSignal },
): Promise<number | null> {
  const withTargets = episodes.filter(({ problem, turns }) => problem.target !== null && turns.length === 1);
  const examples = await Promise.all(withTargets.map((episode) => targetExample(episode, format)));
  const data = examples.flatMap((example) => toDatum(example, maxLength) ?? []);
  return data.length > 0 ? meanNll(data, (await trainer.forward(data, { signal })).logprobs) : null;
}
