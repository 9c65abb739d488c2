import { z } from "zod";
import { sharedPrefixLength } from "../../chat/tokens.ts";
import { range } from "../../collections.ts";
import { meanOf } from "../../statistics/moments.ts";
import { invalidSpec } from "../../validation.ts";
import { type CaseWith, casesWith } from "../case.ts";
import { componentsOfKind, hooksAt } from "../circuits/components.ts";
import {
  activationAt,
  answerLogitsRequest,
  dotAt,
  gradientAt,
  type InspectionContext,
  logitDiffOf,
  logitDiffSeeds,
  progressWithin,
  sweep,
  traceOf,
} from "../circuits/logit-difference.ts";
import { type CircuitFigureText, cellsOf, componentReport, layerMap, RANKING, scored } from "../circuits/scores.ts";
import type { ActivationEdit } from "../inspected-model.ts";
import { indexOfLargest } from "../logits.ts";
import { blockHook } from "../model-structure.ts";
import {
  type AnalysisValidationContext,
  defineOperation,
  type OperationContext,
  type OperationResult,
  operationOptions,
} from "./operation.ts";

/** A clean-to-corrupted gap below this is rounding error, so effects cannot be divided by it. */
const SMALLEST_GAP = 1e-5;

const PATCHING_INPUTS = ["correct", "incorrect", "corrupted"] as const;

const overSchema = z
  .enum(["heads", "mlps", "resid_pre", "attn_out", "mlp_out"])
  .default("heads")
  .describe("Each head or MLP at all positions at once, or the named hook at each layer and position");
type PatchTarget = z.infer<typeof overSchema>;

type PatchingCase = CaseWith<(typeof PATCHING_INPUTS)[number]>;

/** A place where an activation from the clean run is patched into the corrupted run. */
interface PatchSite {
  readonly hook: string;
  readonly head?: number;
  readonly positions: readonly number[];
}

interface PatchEffects {
  /** The logit difference on the clean text. `corrupted` is the same for the corrupted text. */
  readonly clean: number;
  readonly corrupted: number;
  /** How much patching each site raises the corrupted run's logit difference. */
  readonly effects: readonly number[];
}

/** Measures or estimates the patching effects for one case. `hooks` is the same for every case. */
type PatchingMethod = (
  job: { pair: PatchingCase; sites: readonly PatchSite[]; hooks: readonly string[] },
  onShareDone: (share: number) => Promise<void>,
) => Promise<PatchEffects>;

/** A patch site, with the index of the score that its effect is added to. */
type IndexedPatchSite = PatchSite & { readonly index: number };

interface PatchScoreLayout {
  readonly size: number;
  cells(pair: PatchingCase): IndexedPatchSite[];
  report(shares: Float64Array, wording: CircuitFigureText): OperationResult;
}

function checkPairs({ cases }: AnalysisValidationContext): void {
  const same = casesWith(cases, "corrupted").find((pair) => firstDifference(pair) === pair.tokens.length);
  if (!same) return;
  throw invalidSpec(
    `${same.where}: the corrupted text is the text itself, so there is nothing to patch. Change what decides the answer.`,
  );
}

/** Reports each site's mean patching effect, as a share of the mean gap between clean and corrupted texts. */
async function patchAll(
  over: PatchTarget,
  context: OperationContext,
  measure: PatchingMethod,
  words: Omit<CircuitFigureText, "valueLabel">,
): Promise<OperationResult> {
  const pairs = casesWith(context.cases, ...PATCHING_INPUTS);
  const layout = over === "heads" || over === "mlps" ? byComponent(over, context) : byPosition(over, pairs, context);
  const totals = new Float64Array(layout.size);
  const [cleans, corrupteds]: [number[], number[]] = [[], []];
  for (const [index, pair] of pairs.entries()) {
    const sites = layout.cells(pair);
    const measured = await measure({ pair, sites, hooks: hooksAt(sites) }, progressWithin(context, index));
    for (const [at, site] of sites.entries()) {
      totals[site.index] = (totals[site.index] as number) + (measured.effects[at] as number);
    }
    cleans.push(measured.clean);
    corrupteds.push(measured.corrupted);
  }

  const [clean, corrupted] = [meanOf(cleans), meanOf(corrupteds)];
  if (Math.abs(clean - corrupted) < SMALLEST_GAP) {
    throw invalidSpec(
      `The mean logit difference is ${clean.toFixed(3)} on both the texts and the corrupted ones, so there is nothing ` +
        "to restore. If a prompt swaps another's two texts, swap its `correct` and `incorrect` too.",
    );
  }
  if (clean < corrupted) {
    context.warn(
      `${context.name}: the model does no better on the texts (logit difference ${clean.toFixed(3)}) than on the ` +
        `corrupted ones (${corrupted.toFixed(3)}), so shares of that gap say little.`,
    );
  }
  const shares = totals.map((total) => total / pairs.length / (clean - corrupted));
  const report = layout.report(shares, { ...words, valueLabel: "Share of the logit difference restored" });
  return { ...report, summary: { clean, corrupted, ...report.summary } };
}

function firstDifference({ tokens, corrupted }: CaseWith<"corrupted">): number {
  return sharedPrefixLength(tokens, corrupted.tokens);
}

/** Before the first token that differs, both runs have the same activations, and a patch changes nothing. */
function positionsThatDiffer(pair: PatchingCase): number[] {
  return range(pair.tokens.length).slice(firstDifference(pair));
}

function byComponent(kind: "heads" | "mlps", { inspector: { structure } }: OperationContext): PatchScoreLayout {
  const components = componentsOfKind(structure, kind);
  return {
    size: components.length,
    cells(pair) {
      const positions = positionsThatDiffer(pair);
      return components.map((component, index) => ({ ...component, positions, index }));
    },
    report: (shares, wording) => componentReport(scored(components, shares), structure.layers, wording),
  };
}

/** Lays out one score per layer and position. Texts are aligned at their ends, where the answer is read. */
function byPosition(
  name: string,
  pairs: readonly PatchingCase[],
  { inspector: { structure } }: OperationContext,
): PatchScoreLayout {
  const { pieces } = pairs.reduce((longest, pair) => (pair.tokens.length > longest.tokens.length ? pair : longest));
  const width = pieces.length;
  return {
    size: structure.layers * width,
    cells: (pair) =>
      range(structure.layers).flatMap((layer) =>
        positionsThatDiffer(pair).map((position) => ({
          hook: blockHook(layer, `hook_${name}`),
          positions: [position],
          index: (layer + 1) * width + position - pair.tokens.length,
        })),
      ),
    report(shares, wording) {
      const table = { data: Float32Array.from(shares), dims: [structure.layers, width] };
      const best = indexOfLargest(shares);
      const [layer, column] = [Math.floor(best / width), best % width];
      return {
        summary: { largest: { layer, position: column - width, token: pieces[column], value: shares[best] } },
        data: { columns: pieces, table: cellsOf(table) },
        tensors: { table },
        figures: [{ ...layerMap(table, [...pieces], wording), columnLabel: `hook_${name} at each token` }],
      };
    },
  };
}

export const activationPatching = defineOperation({
  options: operationOptions("activation_patching", { over: overSchema }),
  inputs: () => PATCHING_INPUTS,
  outputs: [RANKING],
  check: (_, checkContext) => checkPairs(checkContext),

  run: ({ over }, context) =>
    patchAll(over, context, byRunning(context), {
      title: "Activation patching",
      caption:
        "The model read the corrupted text, with one activation copied in from its run on the real text. At 1 that " +
        "alone brings the right answer back in full, at 0 it does nothing, and below 0 it favours the wrong answer.",
    }),
});

function byRunning(session: InspectionContext): PatchingMethod {
  return async ({ pair, sites, hooks }, onShareDone) => {
    const clean = await traceOf(session, { ...answerLogitsRequest(pair, pair.tokens), read: hooks });
    const patches = sites.map(({ hook, head, positions }): ActivationEdit[] => [
      {
        type: "replace",
        hook,
        positions,
        ...(head !== undefined && { heads: [head] }),
        values: activationAt(clean, hook),
      },
    ]);
    const request = answerLogitsRequest(pair, pair.corrupted.tokens);
    const [corrupted = Number.NaN, ...patched] = await sweep(session, request, [[], ...patches], onShareDone);
    return { clean: logitDiffOf(clean), corrupted, effects: patched.map((value) => value - corrupted) };
  };
}

export const attributionPatching = defineOperation({
  options: operationOptions("attribution_patching", { over: overSchema }),
  inputs: () => PATCHING_INPUTS,
  outputs: [RANKING],
  check: (_, checkContext) => checkPairs(checkContext),

  run: ({ over }, context) =>
    patchAll(over, context, byGradient(context), {
      title: "Attribution patching",
      caption:
        "An estimate, from gradients, of how much of the right answer comes back when one activation from the real " +
        "text is copied into the run on the corrupted text: 1 is all, 0 is none. It is least reliable for large " +
        "effects, so confirm the strongest cells with activation patching.",
    }),
});

/** Estimates each effect to first order, as (clean − corrupted activation) · the corrupted run's gradient. */
function byGradient(session: InspectionContext): PatchingMethod {
  return async ({ pair, sites, hooks }, onShareDone) => {
    const { seeds } = await logitDiffSeeds(session, pair, pair.corrupted.tokens);
    const clean = await traceOf(session, { ...answerLogitsRequest(pair, pair.tokens), read: hooks });
    const corrupted = await traceOf(session, {
      ...answerLogitsRequest(pair, pair.corrupted.tokens),
      read: hooks,
      backward: { seeds, of: hooks },
    });
    const effects = sites.map(({ hook, head, positions }) => {
      const [to, from, slope] = [activationAt(clean, hook), activationAt(corrupted, hook), gradientAt(corrupted, hook)];
      return positions.reduce((sum, at) => sum + dotAt(to, slope, at, head) - dotAt(from, slope, at, head), 0);
    });
    await onShareDone(1);
    return { clean: logitDiffOf(clean), corrupted: logitDiffOf(corrupted), effects };
  };
}
