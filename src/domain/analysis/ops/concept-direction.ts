import { z } from "zod";
import { isResidualHook } from "../../models/steering.ts";
import { Pcg64 } from "../../random.ts";
import { meanOf, sumOfSquares } from "../../statistics/moments.ts";
import { didYouMean } from "../../text/nearest.ts";
import { invalidSpec } from "../../validation.ts";
import type { AnalysisCase } from "../case.ts";
import type { Figure } from "../figure.ts";
import { favouredTokens } from "../logits.ts";
import { layerOutputs } from "../model-structure.ts";
import { addScaled, dot, type Matrix, sliceOf, vectorOf } from "../nd-array.ts";
import { defineOperation, type OperationContext, operationOptions } from "./operation.ts";

const SIDES = ["positive", "negative"] as const;
const TOP_TOKENS = 10;

const label = z.union([z.string().min(1), z.number(), z.boolean()]);

const optionsSchema = operationOptions("concept_direction", {
  positive: label.describe("The label that the direction points towards"),
  negative: label.describe("The label that the direction points away from"),
  hook: z
    .string()
    .refine(isResidualHook, "expected blocks.N.hook_resid_pre, _mid or _post.")
    .optional()
    .describe("Where to measure. The middle block's hook_resid_post by default"),
  position: z.enum(["last", "mean"]).default("last").describe("Each prompt's last token, or the mean of its tokens"),
  held_out: z.number().gt(0).lt(1).default(0.25).describe("The share of each group that is kept to test on"),
});
type ConceptDirectionOptions = z.infer<typeof optionsSchema>;

export const conceptDirection = defineOperation({
  options: optionsSchema,
  inputs: () => ["label"],
  outputs: ["direction"],

  check(options, { cases, warn }) {
    if (String(options.positive) === String(options.negative))
      throw invalidSpec("positive and negative are the same label.");
    const labels = [...new Set(cases.map((each) => String(each.label)))];
    for (const side of SIDES) {
      const { length } = groupOf(cases, options[side]);
      const hint = didYouMean(String(options[side]), labels) || ` The labels are: ${labels.slice(0, 20).join(", ")}.`;
      if (length === 0) throw invalidSpec(`No prompt has the label "${options[side]}".${hint}`);
      if (length === 1) throw invalidSpec(`One prompt has the label "${options[side]}". Add another, to be held out.`);
      if (length < 8) warn(`Only ${length} prompts have the label "${options[side]}", so its direction is rough.`);
    }
  },

  async run(options, context) {
    const { layers } = context.inspector.structure;
    const blocks = layerOutputs({ layers });
    const hook = options.hook ?? (blocks[(layers - 1) >> 1] as string);
    if (!(hook in context.inspector.structure.hooks)) {
      throw invalidSpec(`There is no ${hook}: the blocks run from 0 to ${layers - 1}.`);
    }
    const { prompts, contrasts } = await measure([...blocks, hook], options, context);
    const { direction, separation } = contrasts.pop() as FittedDirection;
    const norm = Math.sqrt(dot(direction, direction));
    if (norm === 0) {
      const advice = "Give them different prompts, or try `position: mean` or a later hook.";
      throw invalidSpec(`The two groups have the same mean at ${hook}. ${advice}`);
    }
    const byLayer = contrasts.map((each) => each.separation);
    const tokens = await tokensAlong(direction, context);
    return {
      summary: { hook, norm, prompts, ...separation, ...tokens },
      data: { layers: byLayer },
      tensors: { direction: vectorOf(direction) },
      figures: figuresOf(options, hook, prompts.held_out, byLayer, tokens),
    };
  },
});

function groupOf(cases: readonly AnalysisCase[], label: ConceptDirectionOptions["positive"]): AnalysisCase[] {
  return cases.filter((each) => each.label === String(label));
}

interface FittedDirection {
  readonly direction: Float32Array;
  readonly separation: SeparationMetrics;
}

/** Fits a direction at each hook and then tests it, holding one prompt's activations at a time. */
async function measure(
  hooks: readonly string[],
  options: ConceptDirectionOptions,
  { cases, seed, inspector, signal, progress }: OperationContext,
): Promise<{ prompts: { fitted: number; held_out: number }; contrasts: FittedDirection[] }> {
  const groups = onEachSide((side) => holdOut(groupOf(cases, options[side]), options.held_out, seed));
  const count = (part: "fitted" | "heldOut"): number => groups.positive[part].length + groups.negative[part].length;
  let done = 0;
  const activationsOf = async ({ tokens }: AnalysisCase): Promise<(hook: string) => Float32Array> => {
    const [trace] = await inspector.run([{ tokens, read: [...new Set(hooks)] }], signal);
    await progress(++done, count("fitted") + count("heldOut"));
    return (hook) => pooled(trace?.activations[hook] as Matrix, options.position);
  };

  const fits = hooks.map((hook) => ({ hook, means: onEachSide(() => new Float32Array(inspector.structure.width)) }));
  for (const side of SIDES) {
    const { fitted } = groups[side];
    for (const each of fitted) {
      const at = await activationsOf(each);
      for (const { hook, means } of fits) addScaled(means[side], at(hook), 1 / fitted.length);
    }
  }

  const tests = fits.map(({ hook, means }) => ({
    hook,
    ...meanDifferenceOf(means),
    scores: onEachSide<number[]>(() => []),
  }));
  for (const side of SIDES) {
    for (const each of groups[side].heldOut) {
      const at = await activationsOf(each);
      for (const test of tests) test.scores[side].push(scoreAlong(test, at(test.hook)));
    }
  }
  return {
    prompts: { fitted: count("fitted"), held_out: count("heldOut") },
    contrasts: tests.map(({ direction, scores }) => ({ direction, separation: separationOf(scores) })),
  };
}

function onEachSide<T>(make: (side: (typeof SIDES)[number]) => T): PositiveAndNegative<T> {
  return { positive: make("positive"), negative: make("negative") };
}

function pooled(activations: Matrix, position: ConceptDirectionOptions["position"]): Float32Array {
  const [length = 0, width = 0] = activations.dims;
  if (position === "last" || length === 1) return sliceOf(activations, -1).data;
  // The first token is skipped, because as an attention sink its activations would dominate the mean.
  const mean = new Float32Array(width);
  for (let at = 1; at < length; at++) addScaled(mean, sliceOf(activations, at).data, 1 / (length - 1));
  return mean;
}

type DirectionTokens = { readonly promotes: string[]; readonly suppresses: string[] };

async function tokensAlong(
  direction: Float32Array,
  { inspector, tokenizer, signal }: OperationContext,
): Promise<DirectionTokens> {
  const data = Float32Array.of(...direction, ...direction.map((value) => -value));
  const both = { data, dims: [2, direction.length] };
  const favoured = await favouredTokens((residuals) => inspector.unembed(residuals, {}, signal), both, TOP_TOKENS);
  const [promotes = [], suppresses = []] = favoured.map((tokens) => tokens.map((token) => tokenizer.decode([token])));
  return { promotes, suppresses };
}

function figuresOf(
  { positive, negative }: ConceptDirectionOptions,
  hook: string,
  heldOut: number,
  byLayer: readonly SeparationMetrics[],
  { promotes, suppresses }: DirectionTokens,
): Figure[] {
  return [
    {
      kind: "lines",
      title: `Where the model tells "${positive}" from "${negative}"`,
      caption: `Each block's own direction sorts ${heldOut} prompts that were not used to find it. Guessing scores 0.5.`,
      xLabel: "Block",
      yLabel: "Held-out accuracy",
      series: [{ name: "Accuracy", points: byLayer.map(({ accuracy }, x) => ({ x, y: accuracy })) }],
    },
    {
      kind: "table",
      title: "The direction as words",
      caption: `The direction at ${hook}, read as if it were the model's last state. Early blocks often read as noise.`,
      columns: ["Towards", "Tokens"],
      rows: [
        [String(positive), { tokens: promotes }],
        [String(negative), { tokens: suppresses }],
      ],
    },
  ];
}

interface PositiveAndNegative<T> {
  readonly positive: T;
  readonly negative: T;
}

/** The difference between the mean activations of two groups, and the point halfway between the means. */
interface MeanDifference {
  /** The positive group's mean minus the negative group's mean. */
  readonly direction: Float32Array;
  readonly midpoint: Float32Array;
}

interface SeparationMetrics {
  /** Balanced accuracy: the share of each group on its own side of the midpoint, averaged. Chance is 0.5. */
  readonly accuracy: number;
  /** Cohen's d: the gap between the groups in pooled standard deviations. Null if they have no spread. */
  readonly effect_size: number | null;
}

/** Splits items in two, with at least one in each part. Equal-sized groups split alike, so pairs stay together. */
export function holdOut<T>(items: readonly T[], share: number, seed: number): { fitted: T[]; heldOut: T[] } {
  const count = Math.min(Math.max(1, Math.round(items.length * share)), items.length - 1);
  const shuffled = new Pcg64(seed).shuffle(items);
  return { fitted: shuffled.slice(count), heldOut: shuffled.slice(0, count) };
}

export function meanDifferenceOf({ positive, negative }: PositiveAndNegative<Float32Array>): MeanDifference {
  return {
    direction: positive.map((value, i) => value - (negative[i] as number)),
    midpoint: positive.map((value, i) => (value + (negative[i] as number)) / 2),
  };
}

/** Projects an activation so that the positive mean is 1 and the negative mean is -1. Equal means give 0. */
export function scoreAlong({ direction, midpoint }: MeanDifference, activation: Float32Array): number {
  const squaredLength = dot(direction, direction);
  return squaredLength && (2 * (dot(activation, direction) - dot(midpoint, direction))) / squaredLength;
}

export function separationOf({ positive, negative }: PositiveAndNegative<readonly number[]>): SeparationMetrics {
  const lean = (scores: readonly number[]): number => meanOf(scores.map(Math.sign));
  const squares = sumOfSquares(positive) + sumOfSquares(negative);
  const spread = Math.sqrt(squares / (positive.length + negative.length - 2));
  return {
    // A score of exactly 0 counts as half right.
    accuracy: 0.5 + (lean(positive) - lean(negative)) / 4,
    effect_size: spread > 0 ? (meanOf(positive) - meanOf(negative)) / spread : null,
  };
}
