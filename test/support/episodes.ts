import type { Episode } from "../../src/domain/training/rl/episode.ts";

/** A one-turn episode. Its tokens need not spell its text. */
export function makeEpisode({
  text = "hi",
  target = "yes",
  observation = [1, 2],
  action = [3, 4],
  logprobs = action.map(() => -1),
} = {}): Episode {
  const prompt = [{ role: "user", content: "Well?" }] as const;
  const reply = { role: "assistant", content: text } as const;
  return {
    problem: { prompt, tools: [], target, row: { id: 0, line: 1, values: {} } },
    turns: [{ observation, action, logprobs, stopReason: "stop", reply }],
    messages: [...prompt, reply],
    tools: [],
    truncated: false,
  };
}
