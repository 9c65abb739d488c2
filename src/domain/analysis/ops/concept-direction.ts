import { z } from "zod";
import { TunesmithError } from "../../errors.ts";
import { isResidualHook } from "../../models/steering.ts";
import { didYouMean } from "../../text/nearest.ts";
import type { Case } from "../case.ts";
import {
  contrastOf,
  holdOut,
  type Separation,
  type Sides,
  scoreAlong,
  separationOf,
} from "../concepts/mean-difference.ts";
import type { Figure } from "../figure.ts";
import { layerOutputs } from "../hooks.ts";
import { favouredTokens } from "../logits.ts";
import { addScaled, dot, type Matrix, sliceOf } from "../nd-array.ts";
import { defineOperation, type OperationContext, operationOptions } from "./operation.ts";

const SIDES = ["positive", "negative"] as const;
const TOP_TOKENS = 10;

const label = z.union([z.string().min(1), z.number(), z.boolean()]);

const optionsSchema = operationOptions("concept_direction", {
  positive: label.describe("The label that the direction points towards"),
  negative: label.describe("The label that it points away from"),
  hook: z
    .string()
    .refine(isResidualHook, "expected blocks.N.hook_resid_pre, _mid or _post.")
    .optional()
    .describe("The middle block's hook_resid_post by default"),
  position: z.enum(["last", "mean"]).default("last").describe("Each prompt's last token, or the mean of its tokens"),
  held_out: z.number().gt(0).lt(1).default(0.25).describe("The share of each group that is kept to test on"),
});
type Options = z.infer<typeof optionsSchema>;

export const conceptDirection = defineOperation({
  options: optionsSchema,
  inputs: () => ["label"],
  outputs: ["direction"],

  check(options, { cases, warn }) {
    const refuse = (message: string) => new TunesmithError("invalid_spec", message);
    if (String(options.positive) === String(options.negative)) throw refuse("positive and negative are one label.");
    const labels = [...new Set(cases.map((each) => String(each.label)))];
    for (const side of SIDES) {
      const { length } = groupOf(cases, options[side]);
      const hint = didYouMean(String(options[side]), labels) || ` The labels are: ${labels.slice(0, 20).join(", ")}.`;
      if (length === 0) throw refuse(`No prompt has the label "${options[side]}".${hint}`);
      if (length === 1) throw refuse(`One prompt has the label "${options[side]}". Add another, to be held out.`);
      if (length < 8) warn(`Only ${length} prompts have the label "${options[side]}", so its direction is rough.`);
    }
  },

  async run(options, context) {
    const { layers } = context.inspector.anatomy;
    const blocks = layerOutputs({ layers });
    const hook = options.hook ?? (blocks[(layers - 1) >> 1] as string);
    if (!(hook in context.inspector.anatomy.hooks)) {
      throw new TunesmithError("invalid_spec", `There is no ${hook}: the blocks run from 0 to ${layers - 1}.`);
    }
    const { prompts, contrasts } = await measure([...blocks, hook], options, context);
    const { direction, separation } = contrasts.pop() as Measured;
    const norm = Math.sqrt(dot(direction, direction));
    if (norm === 0) {
      const advice = "Give them different prompts, or try `position: mean` or a later hook.";
      throw new TunesmithError("invalid_spec", `The two groups have the same mean at ${hook}. ${advice}`);
    }
    const byLayer = contrasts.map((each) => each.separation);
    const tokens = await tokensAlong(direction, context);
    return {
      summary: { hook, norm, prompts, ...separation, ...tokens },
      data: { layers: byLayer },
      tensors: { direction: { data: direction, dims: [direction.length] } },
      figures: figuresOf(options, hook, prompts.held_out, byLayer, tokens),
    };
  },
});

function groupOf(cases: readonly Case[], label: Options["positive"]): Case[] {
  return cases.filter((each) => each.label === String(label));
}

interface Measured {
  readonly direction: Float32Array;
  readonly separation: Separation;
}

/** Fits a direction at each hook and then tests it, holding one prompt's activations at a time. */
async function measure(
  hooks: readonly string[],
  options: Options,
  { cases, seed, inspector, signal, progress }: OperationContext,
): Promise<{ prompts: { fitted: number; held_out: number }; contrasts: Measured[] }> {
  const groups = onEachSide((side) => holdOut(groupOf(cases, options[side]), options.held_out, seed));
  const count = (part: "fitted" | "heldOut"): number => groups.positive[part].length + groups.negative[part].length;
  let done = 0;
  const activationsOf = async ({ tokens }: Case): Promise<(hook: string) => Float32Array> => {
    const [trace] = await inspector.run([{ tokens, read: [...new Set(hooks)] }], signal);
    await progress(++done, count("fitted") + count("heldOut"));
    return (hook) => pooled(trace?.activations[hook] as Matrix, options.position);
  };

  const fits = hooks.map((hook) => ({ hook, means: onEachSide(() => new Float32Array(inspector.anatomy.width)) }));
  for (const side of SIDES) {
    const { fitted } = groups[side];
    for (const each of fitted) {
      const at = await activationsOf(each);
      for (const { hook, means } of fits) addScaled(means[side], at(hook), 1 / fitted.length);
    }
  }

  const tests = fits.map(({ hook, means }) => ({ hook, ...contrastOf(means), scores: onEachSide<number[]>(() => []) }));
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

function onEachSide<T>(make: (side: (typeof SIDES)[number]) => T): Sides<T> {
  return { positive: make("positive"), negative: make("negative") };
}

function pooled(activations: Matrix, position: Options["position"]): Float32Array {
  const [length = 0, width = 0] = activations.dims;
  if (position === "last" || length === 1) return sliceOf(activations, -1).data;
  // Models park their spare attention on the first token, whose activations would drown all the others.
  const mean = new Float32Array(width);
  for (let at = 1; at < length; at++) addScaled(mean, sliceOf(activations, at).data, 1 / (length - 1));
  return mean;
}

type Lens = { readonly promotes: string[]; readonly suppresses: string[] };

async function tokensAlong(direction: Float32Array, { inspector, tokenizer, signal }: OperationContext): Promise<Lens> {
  const data = Float32Array.of(...direction, ...direction.map((value) => -value));
  const both = { data, dims: [2, direction.length] };
  const favoured = await favouredTokens((residuals) => inspector.unembed(residuals, {}, signal), both, TOP_TOKENS);
  const [promotes = [], suppresses = []] = favoured.map((tokens) => tokens.map((token) => tokenizer.decode([token])));
  return { promotes, suppresses };
}

function figuresOf(
  { positive, negative }: Options,
  hook: string,
  heldOut: number,
  byLayer: readonly Separation[],
  { promotes, suppresses }: Lens,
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
