import { z } from "zod";
import type { Tokenizer } from "../../chat/tokens.ts";
import { pinnedRef } from "../../data/datasets/dataset.ts";
import { TunesmithError } from "../../errors.ts";
import { positiveInt } from "../../runs/spec.ts";
import { invalidSpec } from "../../validation.ts";
import { figuresOf } from "../diff/figures.ts";
import { findingsOf } from "../diff/findings.ts";
import { type ModelDiffText, measure } from "../diff/measure.ts";
import { isIdentical, type ModelDiff, summarise, type TextGroupDiff } from "../diff/summary.ts";
import { chatText, plainText, unrelatedTexts } from "../diff/texts.ts";
import { moduleChanges } from "../diff/weights.ts";
import { favouredTokens } from "../logits.ts";
import type { ModelStructure } from "../model-structure.ts";
import type { NdArray } from "../nd-array.ts";
import { type AnalysisValidationContext, defineOperation, operationOptions } from "./operation.ts";

const TOKENS_A_LAYER = 6;

const optionsSchema = operationOptions("diff", {
  base: z.string().min(1).describe("The model to compare with: the base model, or another checkpoint of it"),
  max_length: positiveInt.min(3).default(512).describe("Each text is truncated to this many tokens"),
});

interface NamedDiffTexts {
  readonly name: string;
  readonly dataset?: string;
  readonly texts: readonly ModelDiffText[];
}

export const diff = defineOperation({
  options: optionsSchema,
  findsTexts: true,
  models: ({ base }) => [base],

  async check(options, checkContext) {
    await dataTexts(options, checkContext);
  },

  async run(options, context) {
    const { inspector, tokenizer, signal } = context;
    const base = await context.open(options.base);
    checkComparable(
      { name: options.base, structure: base.inspector.structure, tokenizer: base.tokenizer },
      { name: context.model, structure: inspector.structure, tokenizer },
    );
    const sides = { before: base.inspector, after: inspector, signal };
    const unembed = (residuals: NdArray): Promise<NdArray> => base.inspector.unembed(residuals, {}, signal);
    const data = await dataTexts(options, context);
    const unrelated = { name: "the unrelated texts", texts: unrelatedTexts(context.renderer, tokenizer) };

    const total = (data?.texts.length ?? 0) + unrelated.texts.length;
    let done = 0;
    const tensors: Record<string, NdArray> = {};
    async function study(key: string, { name, texts }: NamedDiffTexts): Promise<TextGroupDiff> {
      const measured = await measure(sides, texts, () => context.progress(++done, total));
      tensors[`${key}.difference`] = measured.difference;
      const favoured = await favouredTokens(unembed, measured.difference, TOKENS_A_LAYER);
      const summary = summarise(measured, favoured, tokenizer);
      return { name, summary, texts: measured.texts };
    }
    const [before, after] = base.sharesWeights
      ? [await base.inspector.adaptedModules(), await inspector.adaptedModules()]
      : [];
    const found: ModelDiff = {
      base: options.base,
      tuned: context.model,
      data: data && (await study("data", data)),
      unrelated: await study("unrelated", unrelated),
      modules: before && after ? moduleChanges(before, after) : null,
    };

    return {
      summary: {
        identical: isIdentical(found),
        findings: findingsOf(found),
        dataset: data?.dataset ?? null,
        data: found.data ? averagesOf(found.data) : null,
        unrelated: averagesOf(found.unrelated),
      },
      data: { data: found.data?.summary ?? null, unrelated: found.unrelated.summary, modules: found.modules },
      tensors,
      figures: figuresOf(found, tokenizer),
    };
  },
});

/** Returns the texts to compare the models on: the spec's cases if it has any, and otherwise sampled chats. */
async function dataTexts(
  { base, max_length }: z.output<typeof optionsSchema>,
  { cases, sampleChats, warn }: AnalysisValidationContext,
): Promise<NamedDiffTexts | undefined> {
  const sample = cases.length > 0 ? undefined : await sampleChats(base);
  const all = sample
    ? sample.chats.map(({ where, example }) => chatText(where, example, max_length))
    : cases.map(({ where, tokens, correct }) =>
        plainText(where, [...tokens, ...(correct ? [correct.token] : [])].slice(0, max_length)),
      );
  if (all.length === 0) return undefined;

  const texts = all.filter(({ counted }) => counted.length > 0);
  const lack = `nothing to predict within max_length (${max_length}). Raise it, or give texts of two tokens or more.`;
  if (texts.length === 0) throw invalidSpec(`every text has ${lack}`);
  if (texts.length < all.length) warn(`Leaving out ${all.length - texts.length} of ${all.length} texts, with ${lack}`);
  if (!sample) return { name: "your texts", texts };
  const name = sample.trainedOn ? "the training data" : `the rows of ${sample.dataset.name}`;
  return { name, dataset: pinnedRef(sample.dataset), texts };
}

function averagesOf({ summary: { texts, tokens, kl, flipped, correct, nll } }: TextGroupDiff): Record<string, unknown> {
  return { texts, tokens, kl, flipped, correct, nll };
}

interface DiffCandidate {
  readonly name: string;
  readonly structure: ModelStructure;
  readonly tokenizer: Tokenizer;
}

const SIZES = { layers: "layers", width: "channels in its residual stream", vocabulary: "tokens in its vocabulary" };

/** Throws unless two models have the same sizes and vocabulary, since a diff subtracts their activations. */
export function checkComparable(before: DiffCandidate, after: DiffCandidate): void {
  const reason = differenceOf(before, after);
  if (reason === undefined) return;
  throw new TunesmithError(
    "unsupported_model",
    `Cannot diff these models: ${reason}. Diff a checkpoint against its own base model, or another checkpoint of it. ` +
      "To compare unrelated models, evaluate both and use `tunesmith compare`.",
  );
}

function differenceOf(before: DiffCandidate, after: DiffCandidate): string | undefined {
  for (const key of ["layers", "width", "vocabulary"] as const) {
    const [was, is] = [before.structure[key], after.structure[key]];
    if (was !== is) return `${before.name} has ${was} ${SIZES[key]}, and ${after.name} has ${is}`;
  }
  for (let id = 0; id < before.structure.vocabulary; id++) {
    const [was, is] = [before, after].map(({ tokenizer }) => JSON.stringify(tokenizer.spellingOf(id)) ?? "unused");
    if (was !== is)
      return `their tokenizers differ (token ${id} is ${was} in ${before.name}, and ${is} in ${after.name})`;
  }
  return undefined;
}
