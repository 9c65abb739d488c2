import type { Tokenizer } from "../../chat/tokens.ts";
import { formatPercent } from "../../text/quantities.ts";
import type { Figure, FigureOf } from "../figure.ts";
import { findingsOf, nats } from "./findings.ts";
import { countedShifts, type NextTokenPrediction, type TextWithPredictionShifts } from "./measure.ts";
import {
  groupsOf,
  isIdentical,
  type ModelDiff,
  meanKl,
  mostMoved,
  sharedOpening,
  type TextGroupDiff,
} from "./summary.ts";
import type { ModuleChange } from "./weights.ts";

const TEXTS_SHOWN = 6;
const LAYERS_SHOWN = 8;

export function figuresOf(diff: ModelDiff, tokenizer: Tokenizer): Figure[] {
  const groups = groupsOf(diff);
  const findings: Figure = {
    kind: "findings",
    title: `What changed from ${diff.base} to ${diff.tuned}`,
    caption:
      `"Before" is ${diff.base}, and "after" is ${diff.tuned}. Both read the same texts, and at each token (a word or ` +
      "a piece of one) we compare what they expect next. The shift is the KL divergence between the two predictions, " +
      "in nats. In a chat, averages cover the reply alone. A diff shows what changed, not whether the model got " +
      "better: for that, evaluate both on held-out rows.",
    items: findingsOf(diff),
  };
  if (isIdentical(diff)) return [findings, overview(groups)];
  return [
    findings,
    overview(groups),
    ...groups.flatMap((group) => [colouredTexts(group, tokenizer), movedTokens(group)]),
    ...(diff.modules ? weightMap(diff.modules) : []),
    activationLines(groups),
    lensTable(groups),
  ];
}

function overview(groups: readonly TextGroupDiff[]): Figure {
  return {
    kind: "table",
    title: "How far the predictions moved",
    caption:
      "The first choice is the token that a model finds likeliest, and it is right if the text goes on with it. " +
      "Being right on rows that it was trained on does not prove that the model handles new ones, and a few " +
      "unrelated texts can reveal a spill-over but cannot rule one out.",
    columns: ["Texts", "Tokens", "Average shift", "First choice changed", "Right before", "Right after"],
    rows: groups.map(({ name, summary: { texts, tokens, kl, flipped, correct } }) => [
      `${name} (${texts})`,
      String(tokens),
      nats(kl),
      ...[flipped, correct.before, correct.after].map(formatPercent),
    ]),
  };
}

function colouredTexts({ name, texts }: TextGroupDiff, tokenizer: Tokenizer): Figure {
  const guess = ({ token, probability }: NextTokenPrediction): string =>
    `${JSON.stringify(tokenizer.decode([token]))} (${formatPercent(probability)})`;
  const start = sharedOpening(texts);
  const row = (text: TextWithPredictionShifts): FigureOf<"tokens">["rows"][number] => ({
    label: `${text.label}: shift ${nats(meanKl(countedShifts(text)))}`,
    tokens: text.tokens.slice(start).map((token, offset) => {
      const index = start + offset;
      const shift = text.counted.includes(index) ? text.shifts[index - 1] : undefined;
      const tooltip = shift && `Expected ${guess(shift.before)} before, and ${guess(shift.after)} after`;
      return { text: tokenizer.decode([token]), value: shift?.kl ?? null, tooltip };
    }),
  });
  return {
    kind: "tokens",
    title: `The texts that moved most, among ${name}`,
    caption:
      "The stronger a token's colour, the more the two models disagreed on what should stand there. Point at it " +
      "for each model's first choice. A chat's prompt is not coloured, and tokens such as <|im_start|> are its " +
      (start > 0 ? "markup. The opening that all these texts share is left out. " : "markup. ") +
      "Colour shows where the models differ, not which of them is right.",
    scale: "sequential",
    valueLabel: "Shift (KL, nats)",
    rows: mostMoved(texts).slice(0, TEXTS_SHOWN).map(row),
  };
}

function movedTokens({ name, summary }: TextGroupDiff): Figure {
  return {
    kind: "table",
    title: `The predictions that moved most, among ${name}`,
    caption:
      "The largest shift in each text, with each model's first choice and how sure it was. These are the extremes, " +
      "not typical tokens. Both models were given the text so far, so this is not what either would write unaided.",
    columns: ["Text", "After reading", "Expected before", "Sure", "Expected after", "Sure", "The text has", "Shift"],
    rows: summary.moved_tokens.map(({ example, context, before, after, actual, kl }) => [
      example,
      `…${context}`,
      ...[before, after].flatMap(({ token, probability }) => [{ tokens: [token] }, formatPercent(probability)]),
      { tokens: [actual] },
      nats(kl),
    ]),
  };
}

function weightMap(modules: readonly ModuleChange[]): Figure[] {
  const inBlocks = modules.filter(({ layer }) => layer !== null);
  if (inBlocks.length === 0) return [];
  const parts = [...new Set(inBlocks.map(({ part }) => part))];
  const layers = [...new Set(inBlocks.map(({ layer }) => Number(layer)))].sort((a, b) => a - b);
  const cell = (part: string, layer: number): number | null => {
    const found = inBlocks.find((change) => change.part === part && change.layer === layer);
    return found ? 100 * found.relative : null;
  };
  return [
    {
      kind: "heatmap",
      title: "Which weights changed",
      caption:
        "Each cell is one weight matrix, coloured by the size of its change relative to its own size. Layer 0 is " +
        "nearest the input. Attention (attn) moves information between tokens, and the MLP works on each token " +
        "alone. A large change is not proof that the matrix matters: optimizers move every weight a similar " +
        "distance, so matrices of small weights stand out.",
      scale: "sequential",
      valueLabel: "Change, % of the matrix's size",
      rowLabel: "Matrix",
      columnLabel: "Layer",
      rows: parts,
      columns: layers.map(String),
      values: parts.map((part) => layers.map((layer) => cell(part, layer))),
    },
  ];
}

function activationLines(groups: readonly TextGroupDiff[]): Figure {
  return {
    kind: "lines",
    title: "Where the models' inner states part",
    caption:
      "Each layer hands the next a list of numbers for each token, called the residual stream. This is how far apart " +
      "the two models' lists are, relative to their size. A rise marks layers where the models drift apart. It does " +
      "not prove that those layers cause the new behaviour, since later layers also amplify earlier differences.",
    xLabel: "After layer",
    yLabel: "Difference, % of the state's size",
    series: groups.map(({ name, summary }) => ({
      name,
      points: summary.layers.map(({ relative }, x) => ({ x, y: 100 * relative })),
    })),
  };
}

function lensTable(groups: readonly TextGroupDiff[]): Figure {
  const layers = [...(groups[0]?.summary.layers.keys() ?? [])].reverse();
  const stride = Math.ceil(layers.length / LAYERS_SHOWN);
  return {
    kind: "table",
    title: "What the difference points toward",
    caption:
      "The average difference between the models' states, read as if it were a prediction (the logit lens): these " +
      "are the tokens that it favours most. Tokens of the training task under the unrelated texts suggest a push " +
      "that is there on any subject. Treat them as hints: odd fragments are noise, which is common and can fill " +
      "the table, and a model need not ever write these tokens.",
    columns: ["After layer", ...groups.map(({ name }) => `On ${name}`)],
    rows: layers
      .filter((_, index) => index % stride === 0)
      .map((layer) => [
        String(layer),
        ...groups.map(({ summary }) => ({ tokens: [...(summary.layers[layer]?.favours ?? [])] })),
      ]),
  };
}
