import { chunks } from "../../collections.ts";
import { meanOf } from "../../statistics/moments.ts";
import { invalidSpec } from "../../validation.ts";
import type { AnalysisCase } from "../case.ts";
import { activationAt, traceOf } from "../circuits/logit-difference.ts";
import type { Figure } from "../figure.ts";
import { logSumExp } from "../logits.ts";
import { blockHook } from "../model-structure.ts";
import { sliceOf, vectorOf } from "../nd-array.ts";
import { defineOperation, type OperationContext, operationOptions } from "./operation.ts";

/** The number of positions unembedded at once, which is limited because each has a logit for every token. */
const POSITIONS = 64;
const PROMPTS_SHOWN = 12;

/** The operation that measures each token's loss in nats. If a case has a target, only the target is scored. */
export const loss = defineOperation({
  options: operationOptions("loss", {}),

  check(_, { cases }) {
    const short = cases.find((each) => firstScored(each) >= each.tokens.length);
    if (!short) return;
    const message = `${short.where} has one token, so nothing predicts it. Lengthen it, or set \`prepend_bos: true\`.`;
    throw invalidSpec(message);
  },

  async run(_, context) {
    const { cases, progress } = context;
    const losses: number[][] = [];
    for (const each of cases) {
      losses.push(await tokenLosses(each, context));
      await progress(losses.length, cases.length);
    }
    const values = losses.map(meanOf);
    const mean = meanOf(losses.flat());
    const prompts = cases.map((each, i) => ({
      where: each.where,
      tokens: each.pieces.slice(firstScored(each)),
      losses: losses[i],
    }));
    return {
      summary: { mean, perplexity: Math.exp(mean), values },
      data: { prompts },
      tensors: { values: vectorOf(Float32Array.from(values)) },
      figures: [surprise(cases, losses)],
    };
  },
});

function firstScored({ targetStart = 1 }: AnalysisCase): number {
  return Math.max(targetStart, 1);
}

async function tokenLosses(each: AnalysisCase, context: OperationContext): Promise<number[]> {
  const { inspector, signal } = context;
  const { layers, width } = inspector.structure;
  const hook = blockHook(layers - 1, "hook_resid_post");
  const { data } = activationAt(await traceOf(context, { tokens: each.tokens, read: [hook] }), hook);
  const losses: number[] = [];
  for (const targets of chunks(each.tokens.slice(firstScored(each)), POSITIONS)) {
    const start = (firstScored(each) - 1 + losses.length) * width;
    const residuals = { data: data.slice(start, start + targets.length * width), dims: [targets.length, width] };
    const logits = await inspector.unembed(residuals, {}, signal);
    for (const [i, target] of targets.entries()) losses.push(crossEntropy(sliceOf(logits, i).data, target));
  }
  return losses;
}

function crossEntropy(logits: Float32Array, target: number): number {
  return logSumExp(logits) - (logits[target] as number);
}

function surprise(cases: readonly AnalysisCase[], losses: readonly number[][]): Figure {
  const some = cases.length > PROMPTS_SHOWN ? ` These are the first ${PROMPTS_SHOWN} prompts.` : "";
  return {
    kind: "tokens",
    title: "Which tokens surprised the model?",
    caption: `The stronger the colour, the less the model expected the token. A loss of 2.3 is a chance of one in ten.${some}`,
    scale: "sequential",
    valueLabel: "Loss in nats",
    rows: cases.slice(0, PROMPTS_SHOWN).map((each, i) => ({
      label: each.where,
      tokens: each.pieces.map((text, at) => ({ text, value: losses[i]?.[at - firstScored(each)] ?? null })),
    })),
  };
}
