import { range } from "../../collections.ts";
import { type AnalysisCase, shownCase, shownSchema } from "../case.ts";
import { activationAt, traceOf } from "../circuits/logit-difference.ts";
import type { Figure } from "../figure.ts";
import { type DecodedToken, indexOfLargest, logSumExp } from "../logits.ts";
import { blockHook, layerOutputs } from "../model-structure.ts";
import { addScaled, sliceOf, zeros } from "../nd-array.ts";
import { defineOperation, type OperationContext, operationOptions } from "./operation.ts";

const POSITIONS_SHOWN = 24;

interface LayerPrediction {
  readonly logits: Float32Array;
  readonly likeliest: number;
  probability(token: number): number;
}

/** The curves of the logit lens. Each is a mean over prompts, drawn only if all have the answers that it needs. */
const CURVES = [
  {
    key: "logit_diff",
    needs: ["correct", "incorrect"],
    label: "Logit difference",
    caption:
      "The right answer's lead over the wrong one, had the model stopped here. It rises where the choice is made.",
    of: ({ logits }: LayerPrediction, { correct, incorrect }: Required<AnalysisCase>): number =>
      (logits[correct.token] as number) - (logits[incorrect.token] as number),
  },
  {
    key: "probability",
    needs: ["correct"],
    label: "Probability of the right answer",
    caption: "The chance that the model would give the right answer, had it stopped here.",
    of: ({ probability }: LayerPrediction, { correct }: Required<AnalysisCase>): number => probability(correct.token),
  },
] as const;

export const logitLens = defineOperation({
  options: operationOptions("logit_lens", { prompt: shownSchema }),
  check: ({ prompt }, { cases }) => void shownCase(cases, prompt),

  async run({ prompt }, context) {
    const { cases, inspector } = context;
    const stages = ["embeddings", ...range(inspector.structure.layers).map(String)];
    const curves = CURVES.filter(({ needs }) => cases.every((each) => needs.every((field) => each[field]))).map(
      (curve) => ({ ...curve, means: new Float32Array(stages.length) }),
    );
    for (const [index, each] of (curves.length > 0 ? cases : []).entries()) {
      const predictions = await (await lensOn(each, context))(-1);
      for (const { of, means } of curves) {
        const values = Float32Array.from(predictions, (prediction) => of(prediction, each as Required<AnalysisCase>));
        addScaled(means, values, 1 / cases.length);
      }
      await context.progress(index + 1, cases.length);
    }

    const shown = shownCase(cases, prompt);
    const pieces = shown.pieces.slice(-POSITIONS_SHOWN);
    const lens = await lensOn(shown, context);
    const guesses: DecodedToken[][] = [];
    for (let position = -pieces.length; position < 0; position++) {
      guesses.push(
        (await lens(position)).map(({ likeliest, probability }) => ({
          token: context.tokenizer.decode([likeliest]),
          probability: probability(likeliest),
        })),
      );
    }
    return {
      summary: {
        after: stages,
        ...Object.fromEntries(curves.map(({ key, means }) => [key, [...means]])),
        likeliest: guesses.at(-1)?.map(({ token }) => token),
      },
      data: { tokens: pieces, guesses },
      figures: [
        guessMap(stages, pieces, guesses),
        ...curves.map(
          ({ label, caption, means }): Figure => ({
            kind: "lines",
            title: `${label}, layer by layer`,
            caption,
            xLabel: "After layer",
            yLabel: label,
            xTicks: stages,
            series: [{ name: "Mean over the prompts", points: Array.from(means, (y, x) => ({ x, y })) }],
          }),
        ),
      ],
    };
  },
});

/** Runs the text once, and returns a function giving a position's predictions after the embedding and each layer. */
async function lensOn(
  { tokens }: AnalysisCase,
  context: OperationContext,
): Promise<(at: number) => Promise<LayerPrediction[]>> {
  const { inspector, signal } = context;
  const { width } = inspector.structure;
  const read = [blockHook(0, "hook_resid_pre"), ...layerOutputs(inspector.structure)];
  const trace = await traceOf(context, { tokens, read });
  return async (position) => {
    const residuals = zeros(read.length, width);
    for (const [row, hook] of read.entries()) {
      sliceOf(residuals, row).data.set(sliceOf(activationAt(trace, hook), position).data);
    }
    const logits = await inspector.unembed(residuals, {}, signal);
    return read.map((_, row) => predictionOf(sliceOf(logits, row).data));
  };
}

function predictionOf(logits: Float32Array): LayerPrediction {
  const total = logSumExp(logits);
  return {
    logits,
    likeliest: indexOfLargest(logits),
    probability: (token) => Math.exp((logits[token] as number) - total),
  };
}

function guessMap(stages: string[], pieces: string[], guesses: readonly (readonly DecodedToken[])[]): Figure {
  const rows = stages.map((_, stage) => guesses.map((column) => column[stage] as DecodedToken));
  return {
    kind: "heatmap",
    title: "Logit lens",
    caption:
      "Each cell is the token that the model would put after that column's token, had it stopped at that layer. " +
      "The bottom row is its real prediction. Early layers were not trained to be read this way, and often look like noise.",
    scale: "sequential",
    valueLabel: "Probability",
    rowLabel: "After layer",
    columnLabel: "Token read",
    rows: stages,
    columns: pieces,
    values: rows.map((row) => row.map(({ probability }) => probability)),
    texts: rows.map((row) => row.map(({ token }) => token)),
  };
}
