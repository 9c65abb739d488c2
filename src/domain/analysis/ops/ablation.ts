import { z } from "zod";
import { range } from "../../collections.ts";
import { meanOf } from "../../statistics/moments.ts";
import { invalidSpec } from "../../validation.ts";
import { casesWith } from "../case.ts";
import {
  componentNameSchema,
  componentsNamed,
  componentsOfKind,
  hooksAt,
  type ModelComponent,
} from "../circuits/components.ts";
import { activationAt, answerLogitsRequest, progressWithin, sweep, traceOf } from "../circuits/logit-difference.ts";
import { componentReport, RANKING, type RankedComponent, scored } from "../circuits/scores.ts";
import type { ActivationEdit } from "../inspected-model.ts";
import { addScaled, type NdArray, sliceOf, zeros } from "../nd-array.ts";
import { defineOperation, type OperationContext, type OperationResult, operationOptions } from "./operation.ts";

const optionsSchema = operationOptions("ablation", {
  target: z
    .union([
      z.array(componentNameSchema).min(1),
      z.strictObject({ top: z.int().positive(), from: z.string().min(1).optional() }),
      z.strictObject({ hook: z.string().min(1) }),
      z.enum(["heads", "mlps"]),
    ])
    .default("heads")
    .describe("Every head or MLP, named ones, a whole hook, or the top components of an earlier operation"),
  method: z.enum(["zero", "mean"]).default("zero").describe("The mean is over the ablated positions of all prompts"),
  positions: z.enum(["all", "last"]).default("all"),
});
type AblationOptions = z.infer<typeof optionsSchema>;

type AblationSite = Pick<ModelComponent, "name" | "hook" | "head">;

const DROP = "Fall in the logit difference";

export const ablation = defineOperation({
  options: optionsSchema,
  inputs: ({ target }) => [
    "correct",
    "incorrect",
    ...(typeof target === "object" && "top" in target ? [{ output: RANKING, from: target.from }] : []),
  ],
  outputs: [RANKING],

  check({ method, positions }, { cases }) {
    if (method === "mean" && positions === "last" && cases.length === 1) {
      throw invalidSpec("the mean of one prompt's last position is itself. Add prompts, or use method: zero.");
    }
  },

  async run(options, context) {
    const { target } = options;
    if (typeof target !== "string") return ablateChosen(await chosenPlaces(target, context), options, context);

    const { structure } = context.inspector;
    const components = componentsOfKind(structure, target);
    const alone = components.map((component) => [component]);
    const { baseline, drops } = await ablate(alone, options, context);
    const report = componentReport(scored(components, drops), structure.layers, {
      title: "Ablation",
      caption: `${captionOf(options)} Other parts may make up for a missing one, so a small fall does not show that it is unused.`,
      valueLabel: DROP,
    });
    return { ...report, summary: { baseline, ...report.summary } };
  },
});

async function chosenPlaces(
  target: Exclude<AblationOptions["target"], string>,
  context: OperationContext,
): Promise<AblationSite[]> {
  const { structure } = context.inspector;
  if (Array.isArray(target)) return componentsNamed(structure, target);
  if ("hook" in target) {
    if (structure.hooks[target.hook]?.[0]?.axis === "position") return [{ name: target.hook, hook: target.hook }];
    throw invalidSpec(
      `Cannot ablate ${target.hook}. Name a hook of this model that has a value at each position, such as ` +
        `blocks.${structure.layers - 1}.hook_mlp_out.`,
    );
  }
  const { ranking } = (await context.input({ output: RANKING, from: target.from })).data as {
    ranking?: RankedComponent[];
  };
  if (!ranking) {
    const message =
      "`top` needs a ranking of heads or MLPs, which a map of positions is not. Set `from` to another operation.";
    throw invalidSpec(message);
  }
  return componentsNamed(
    structure,
    ranking.slice(0, target.top).map(({ component }) => component),
  );
}

/** Ablates each site alone and then all of them together, since their effects need not add up. */
async function ablateChosen(
  places: AblationSite[],
  options: AblationOptions,
  context: OperationContext,
): Promise<OperationResult> {
  const groups = [...places.map((place) => [place]), ...(places.length > 1 ? [places] : [])];
  const { baseline, drops } = await ablate(groups, options, context);
  const each = places.map(({ name }, index) => ({ component: name, value: drops[index] as number }));
  const bars = groups.map(([first, second], index) => ({
    label: first && !second ? first.name : "All together",
    value: drops[index] as number,
  }));
  return {
    summary: { baseline, ablated: baseline - (drops.at(-1) as number), each },
    data: { ranking: each.toSorted((a, b) => b.value - a.value) },
    figures: [{ kind: "bars", title: "Ablation", caption: captionOf(options), valueLabel: DROP, bars }],
  };
}

/** Returns the mean logit difference, and how far it falls when each group of sites is ablated. */
async function ablate(
  groups: readonly (readonly AblationSite[])[],
  options: AblationOptions,
  context: OperationContext,
): Promise<{ baseline: number; drops: Float32Array }> {
  const questions = casesWith(context.cases, "correct", "incorrect");
  const means = options.method === "mean" ? await meansAt(hooksAt(groups.flat()), options, context) : [];
  const baselines: number[] = [];
  const drops = new Float32Array(groups.length);
  for (const [index, question] of questions.entries()) {
    const { length } = question.tokens;
    const fills = new Map(means.map(([hook, mean]) => [hook, repeated(mean, length)]));
    const positions = ablatedPositions(options, length);
    const edit = ({ hook, head }: AblationSite): ActivationEdit => {
      const values = fills.get(hook);
      const where = { hook, positions, ...(head !== undefined && { heads: [head] }) };
      return values ? { ...where, type: "replace", values } : { ...where, type: "zero" };
    };
    const trials = [[], ...groups.map((group) => group.map(edit))];
    const request = answerLogitsRequest(question, question.tokens);
    const [baseline = Number.NaN, ...ablated] = await sweep(context, request, trials, progressWithin(context, index));
    baselines.push(baseline);
    const falls = Float32Array.from(ablated, (value) => baseline - value);
    addScaled(drops, falls, 1 / questions.length);
  }
  return { baseline: meanOf(baselines), drops };
}

function ablatedPositions({ positions }: AblationOptions, length: number): number[] {
  return positions === "last" ? [length - 1] : range(length);
}

async function meansAt(
  hooks: string[],
  options: AblationOptions,
  context: OperationContext,
): Promise<[string, NdArray][]> {
  const count = context.cases.reduce((sum, { tokens }) => sum + ablatedPositions(options, tokens.length).length, 0);
  const means = new Map<string, NdArray>();
  for (const { tokens } of context.cases) {
    const trace = await traceOf(context, { tokens, read: hooks });
    for (const hook of hooks) {
      const activation = activationAt(trace, hook);
      const mean = means.get(hook) ?? zeros(...activation.dims.slice(1));
      for (const position of ablatedPositions(options, tokens.length)) {
        addScaled(mean.data, sliceOf(activation, position).data, 1 / count);
      }
      means.set(hook, mean);
    }
  }
  return [...means];
}

function repeated(row: NdArray, times: number): NdArray {
  const rows = zeros(times, ...row.dims);
  for (const index of range(times)) sliceOf(rows, index).data.set(row.data);
  return rows;
}

function captionOf({ method, positions }: AblationOptions): string {
  const change = `set to ${method === "zero" ? "zero" : "its average"} at ${positions === "all" ? "every" : "the last"} token`;
  return `How much of the right answer's lead is lost when a part's output is ${change}. Below 0, the part was working against it.`;
}
