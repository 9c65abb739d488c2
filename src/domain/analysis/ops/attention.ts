import { z } from "zod";
import { range } from "../../collections.ts";
import { TunesmithError } from "../../errors.ts";
import { Pcg64 } from "../../random.ts";
import { meanOf } from "../../statistics/moments.ts";
import { shownCase, shownSchema } from "../case.ts";
import { componentNameSchema, componentsNamed, componentsOfKind, type ModelComponent } from "../circuits/components.ts";
import { activationAt, traceOf } from "../circuits/logit-difference.ts";
import {
  cellsOf,
  extremes,
  layerMap,
  RANKING,
  ranking,
  type ScoredComponent,
  scored,
  scoreTable,
} from "../circuits/scores.ts";
import type { Figure } from "../figure.ts";
import type { ActivationTrace } from "../inspected-model.ts";
import { blockHook } from "../model-structure.ts";
import { addScaled, type Matrix, sliceOf } from "../nd-array.ts";
import { defineOperation, type OperationContext, operationOptions } from "./operation.ts";

/** The length of the random sequence that is repeated to find induction heads, as in TransformerLens's demo. */
const PERIOD = 50;
/** Patterns are stored for this many tokens, as they grow quadratically. Attention is causal, so they stay exact. */
const TOKENS_KEPT = 128;
const TOKENS_DRAWN = 48;
const HEADS_DRAWN_PER_SCORE = 3;

export const attention = defineOperation({
  options: operationOptions("attention", {
    prompt: shownSchema,
    heads: z
      .array(componentNameSchema.regex(/H\d+$/, "expected a head, such as L9H10."))
      .min(1)
      .max(32)
      .optional()
      .describe("The heads whose patterns are drawn. By default the top induction and previous-token heads"),
    samples: z.int().positive().default(4).describe("How many random sequences the scores are averaged over"),
  }),
  outputs: [RANKING],

  check({ prompt }, { cases, warn }) {
    const { where, tokens } = shownCase(cases, prompt);
    if (tokens.length > TOKENS_KEPT)
      warn(`attention keeps the patterns of the first ${TOKENS_KEPT} tokens of ${where}.`);
  },

  async run(options, context) {
    const { structure } = context.inspector;
    const heads = componentsOfKind(structure, "heads");
    if (heads.length === 0) throw new TunesmithError("unsupported_model", `${context.model} has no attention layers.`);
    const named = options.heads && componentsNamed(structure, options.heads);
    const read = [...new Set(heads.map(patternHook))];
    const { induction, previous } = await headScores(heads, read, options.samples, context);

    const { tokens, pieces } = shownCase(context.cases, options.prompt);
    const trace = await traceOf(context, { tokens: tokens.slice(0, TOKENS_KEPT), read });
    const best = [induction, previous].flatMap((scores) => ranking(scores).slice(0, HEADS_DRAWN_PER_SCORE));
    const drawn =
      named ??
      componentsNamed(
        structure,
        best.map(({ component }) => component),
      );
    const [inductions, previouses] = [scoreTable(induction, structure.layers), scoreTable(previous, structure.layers)];
    const scoreMap = ({ table, columns }: typeof inductions, title: string, caption: string): Figure => ({
      ...layerMap(table, columns, { title, caption, valueLabel: "Share of attention" }),
      scale: "sequential",
    });
    return {
      summary: { induction: extremes(ranking(induction)).top, previous_token: extremes(ranking(previous)).top },
      data: { ranking: ranking(induction), previous_token: ranking(previous), tokens: pieces.slice(0, TOKENS_KEPT) },
      tensors: { induction: inductions.table, previous_token: previouses.table, ...trace.activations },
      figures: [
        scoreMap(
          inductions,
          "Induction heads",
          "The model read random tokens twice over. This is how much each head attends to the token that came next " +
            "the first time. Heads near 1 let a model continue a pattern that it has just seen.",
        ),
        scoreMap(previouses, "Previous-token heads", "How much each head attends to the token just before its own."),
        patternMaps(drawn, trace, pieces.slice(0, TOKENS_DRAWN)),
      ],
    };
  },
});

function patternHook({ layer }: ModelComponent): string {
  return blockHook(layer, "attn.hook_pattern");
}

function patternOf(trace: ActivationTrace, component: ModelComponent): Matrix {
  return sliceOf(activationAt(trace, patternHook(component)), component.head as number);
}

/** The mean attention to the token `distance` back, among queries from `first` on. */
function attentionBack({ data, dims: [length = 0] }: Matrix, distance: number, first: number): number {
  const queries = range(length).slice(first);
  return meanOf(queries.map((query) => data[query * length + query - distance] as number));
}

async function headScores(
  heads: readonly ModelComponent[],
  read: readonly string[],
  samples: number,
  context: OperationContext,
): Promise<{ induction: ScoredComponent[]; previous: ScoredComponent[] }> {
  const { tokenizer, inspector, cases, seed } = context;
  const controls = new Set(tokenizer.controlTokens.values());
  const ordinary = range(inspector.structure.vocabulary).filter(
    (token) => !controls.has(token) && tokenizer.spellingOf(token) !== undefined,
  );
  // The first token is an attention sink, so it is kept out of the repeat. With `prepend_bos` it is the BOS token.
  const opening = shownCase(cases, 0).tokens.slice(0, 1);
  const period = Math.min(PERIOD, Math.floor((inspector.structure.contextLength - 1) / 2));

  const [induction, previous] = [new Float32Array(heads.length), new Float32Array(heads.length)];
  for (let sample = 0; sample < samples; sample++) {
    const random = new Pcg64([seed, sample]);
    const stretch = range(period).map(() => ordinary[random.upTo(ordinary.length - 1)] as number);
    const trace = await traceOf(context, { tokens: [...opening, ...stretch, ...stretch], read });
    const scores = (distance: number, first: number): Float32Array =>
      Float32Array.from(heads, (head) => attentionBack(patternOf(trace, head), distance, first));
    addScaled(induction, scores(period - 1, period + 1), 1 / samples);
    addScaled(previous, scores(1, 2), 1 / samples);
    await context.progress(sample + 1, samples);
  }
  return { induction: scored(heads, induction), previous: scored(heads, previous) };
}

function patternMaps(heads: readonly ModelComponent[], trace: ActivationTrace, pieces: string[]): Figure {
  return {
    kind: "heatmaps",
    title: "Attention patterns",
    caption: "Each row is a token, and shows which tokens up to itself the head reads from. Every row adds up to 1.",
    scale: "sequential",
    valueLabel: "Share of attention",
    rowLabel: "Reading token",
    columnLabel: "Token read",
    rows: pieces,
    columns: pieces,
    panels: heads.map((head) => ({
      title: head.name,
      values: cellsOf(patternOf(trace, head))
        .slice(0, pieces.length)
        .map((row, query) => row.slice(0, pieces.length).map((value, key) => (key <= query ? value : null))),
    })),
  };
}
