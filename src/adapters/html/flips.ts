import type { Flip } from "../../domain/evaluation/comparison/comparison.ts";
import type { PairedTestResult } from "../../domain/statistics/paired.ts";
import { formatCount } from "../../domain/text/quantities.ts";
import { folded } from "../drawing/blocks.ts";
import { type Content, html } from "../drawing/markup.ts";
import type { Labels } from "../scorecards/differences.ts";
import { flipCard } from "./samples.ts";

/** Losses first, since a better mean hides them. */
export function flipLists(
  flips: readonly Flip[],
  tests: readonly PairedTestResult[],
  labels: Labels,
  open = false,
): Content {
  return (["regressed", "improved"] as const).map((change) => {
    const cards = flips.filter((flip) => flip.change === change).map((flip) => flipCard(flip, labels));
    const total = tests.reduce((sum, test) => sum + test[change], 0);
    const title = `Where ${labels[1]} ${change === "improved" ? "improved" : "got worse"}`;
    const summary = html`${title} <small>${cards.length} of ${formatCount(total)} changed scores</small>`;
    return cards.length > 0 && folded(summary, cards, { open: open && change === "regressed" });
  });
}
