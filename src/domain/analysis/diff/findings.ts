import { formatCount, formatPercent } from "../../text/quantities.ts";
import {
  type DecodedDiffPrediction,
  type DivergentToken,
  groupsOf,
  isIdentical,
  type ModelDiff,
  type TextGroupDiff,
} from "./summary.ts";

/** Describes a model diff in sentences for a non-expert. Each states a measurement, and none gives a verdict. */
export function findingsOf(diff: ModelDiff): string[] {
  if (isIdentical(diff)) {
    const texts = groupsOf(diff).reduce((sum, { summary }) => sum + summary.texts, 0);
    const weights = diff.modules ? " Their weights are the same." : "";
    return [`No difference: on all ${texts} texts, the two models' predictions and activations are equal.${weights}`];
  }
  const main = diff.data ?? diff.unrelated;
  return [
    ...(diff.data ? predictions(diff.data) : []),
    leakage(diff),
    ...groupsOf(diff).flatMap((group) => group.summary.moved_tokens.slice(0, 1).map((moved) => largest(group, moved))),
    weights(diff),
    activations(main),
  ];
}

export function nats(kl: number): string {
  return String(Number(kl.toPrecision(kl < 1 ? 2 : 3)));
}

function predictions({ name, summary: { texts, tokens, flipped, correct, kl } }: TextGroupDiff): string[] {
  return [
    `On ${name} (${texts} texts, ${formatCount(tokens)} tokens), the model's first choice for the next token changed ` +
      `${formatPercent(flipped)} of the time. It was the text's own token ${formatPercent(correct.before)} of the time before, ` +
      `and ${formatPercent(correct.after)} after. The average shift in its predictions is ${nats(kl)} (0 is none, and 1 is large).`,
  ];
}

function leakage({ data, unrelated: { summary } }: ModelDiff): string {
  const share = data?.summary.kl
    ? `, which is ${formatPercent(summary.kl / data.summary.kl)} of that on ${data.name}`
    : "";
  const ends = [summary.examples[0], summary.examples.at(-1)].map((text) => text && `${nats(text.kl)} (${text.label})`);
  return (
    `On ${summary.texts} unrelated texts, the first choice changed ${formatPercent(summary.flipped)} of the time, and the ` +
    `average shift is ${nats(summary.kl)}${share}. It ranges from ${ends[1]} to ${ends[0]}. ` +
    "A shift here means that training spilled over to other subjects."
  );
}

function largest({ name }: TextGroupDiff, { example, before, after }: DivergentToken): string {
  const guess = ({ token, probability }: DecodedDiffPrediction): string =>
    `${JSON.stringify(token)} (${formatPercent(probability)} sure)`;
  return (
    `The largest shift in ${name} (${example}): the model expected ${guess(before)} at one point, ` +
    `and now expects ${guess(after)}.`
  );
}

function weights({ modules }: ModelDiff): string {
  if (!modules) return "The models are built on different frozen weights, so their weights were not compared.";
  const changed = modules.filter(({ relative }) => relative > 0).sort((a, b) => b.relative - a.relative);
  const [most, median] = [changed[0], changed[Math.floor(changed.length / 2)]];
  if (!most || !median) return "No weight changed.";
  const place = most.layer === null ? "the output layer" : `${most.part} in layer ${most.layer}`;
  return (
    `${changed.length} weight matrices changed, typically by ${formatPercent(median.relative)} of their size. ` +
    `The largest change is ${formatPercent(most.relative)}, to ${place}.`
  );
}

function activations({ name, summary: { layers } }: TextGroupDiff): string {
  const most = layers.reduce((best, layer) => (layer.relative > best.relative ? layer : best));
  return (
    `On ${name}, the models' inner states differ most after layer ${layers.indexOf(most)} (of 0 to ` +
    `${layers.length - 1}), by ${formatPercent(most.relative)} of their size.`
  );
}
