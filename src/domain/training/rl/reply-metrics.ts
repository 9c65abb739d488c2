import type { Tokens } from "../../chat/tokens.ts";
import { plainText } from "../../scoring/scorers/text.ts";
import { knownMean } from "../../statistics/moments.ts";
import type { Metrics } from "../metrics.ts";
import type { Episode } from "./episode.ts";
import { answerOf } from "./rewards/answer.ts";

/** Long enough that ordinary prose seldom repeats a run of this many tokens. */
const PHRASE_TOKENS = 4;

/** How varied the last replies of these episodes are, whatever they earned. Each is a share, from 0 to 1. */
export function replyMetrics(episodes: readonly Episode[]): Metrics {
  const replies = episodes.flatMap((episode) => {
    const tokens = episode.turns.at(-1)?.action;
    const { output, targets } = answerOf(episode);
    return tokens ? [{ tokens, text: plainText(output, false), target: targets[0] }] : [];
  });
  const copies = new Map<string, number>();
  for (const { text } of replies) copies.set(text, (copies.get(text) ?? 0) + 1);
  const commonest = [...copies.values()].reduce((most, count) => Math.max(most, count), 0);

  return {
    "replies/repetition": knownMean(
      replies.map(({ tokens }) => 1 - (distinctShare(ngrams(tokens, PHRASE_TOKENS)) ?? 1)),
    ),
    "replies/distinct_2": distinctShare(replies.flatMap(({ tokens }) => ngrams(tokens, 2))),
    "replies/frac_commonest": replies.length > 0 ? commonest / replies.length : null,
    "replies/frac_empty": knownMean(replies.map(({ text }) => Number(text === ""))),
    "replies/frac_exact": knownMean(
      replies.map(({ text, target }) => (target ? Number(text === plainText(target, false)) : null)),
    ),
  };
}

function ngrams(tokens: Tokens, n: number): string[] {
  return tokens.slice(n - 1).map((_, start) => tokens.slice(start, start + n).join());
}

function distinctShare(items: readonly string[]): number | null {
  return items.length > 0 ? new Set(items).size / items.length : null;
}
