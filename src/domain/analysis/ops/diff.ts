import { z } from "zod";
import { pinnedRef } from "../../data/datasets/dataset.ts";
import { TunesmithError } from "../../errors.ts";
import { positiveInt } from "../../runs/spec.ts";
import { checkComparable } from "../diff/comparable.ts";
import { figuresOf } from "../diff/figures.ts";
import { findingsOf } from "../diff/findings.ts";
import { type DiffText, measure, type Side } from "../diff/measure.ts";
import { type Group, isIdentical, type ModelDiff } from "../diff/model-diff.ts";
import { summarise } from "../diff/summary.ts";
import { chatText, plainText, unrelatedTexts } from "../diff/texts.ts";
import { moduleChanges } from "../diff/weights.ts";
import { favouredTokens } from "../logits.ts";
import type { NdArray } from "../nd-array.ts";
import { defineOperation, type Inspection, operationOptions, type Preflight } from "./operation.ts";

const TOKENS_A_LAYER = 6;

const optionsSchema = operationOptions("diff", {
  base: z.string().min(1).describe("The model to compare with: the base model, or another checkpoint of it"),
  max_length: positiveInt.min(3).default(512).describe("Tokens kept of each text"),
});

interface Texts {
  readonly name: string;
  readonly dataset?: string;
  readonly texts: readonly DiffText[];
}

export const diff = defineOperation({
  options: optionsSchema,
  findsTexts: true,
  models: ({ base }) => [base],

  async check(options, preflight) {
    await dataTexts(options, preflight);
  },

  async run(options, context) {
    const { inspector, tokenizer, signal } = context;
    const base = await context.open(options.base);
    checkComparable(
      { name: options.base, anatomy: base.inspector.anatomy, tokenizer: base.tokenizer },
      { name: context.model, anatomy: inspector.anatomy, tokenizer },
    );
    const sides = { before: sideOf(base.inspector, signal), after: sideOf(inspector, signal) };
    const data = await dataTexts(options, context);
    const unrelated = { name: "the unrelated texts", texts: unrelatedTexts(context.renderer, tokenizer) };

    const total = (data?.texts.length ?? 0) + unrelated.texts.length;
    let done = 0;
    const tensors: Record<string, NdArray> = {};
    async function study(key: string, { name, texts }: Texts): Promise<Group> {
      const measured = await measure(sides, texts, () => context.progress(++done, total));
      tensors[`${key}.difference`] = measured.difference;
      const favoured = await favouredTokens(sides.before.unembed, measured.difference, TOKENS_A_LAYER);
      const summary = summarise(measured, favoured, tokenizer);
      return { name, summary, texts: measured.texts };
    }
    const found: ModelDiff = {
      base: options.base,
      tuned: context.model,
      data: data && (await study("data", data)),
      unrelated: await study("unrelated", unrelated),
      modules: base.sharesWeights
        ? moduleChanges(await base.inspector.adaptedModules(), await inspector.adaptedModules())
        : null,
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

/** The spec's own cases if it has any, and otherwise whole chats. */
async function dataTexts(
  { base, max_length }: z.output<typeof optionsSchema>,
  { cases, sampleChats, warn }: Preflight,
): Promise<Texts | undefined> {
  const sample = cases.length > 0 ? undefined : await sampleChats(base);
  const all = sample
    ? sample.chats.map(({ where, example }) => chatText(where, example, max_length))
    : cases.map(({ where, tokens, correct }) =>
        plainText(where, [...tokens, ...(correct ? [correct.token] : [])].slice(0, max_length)),
      );
  if (all.length === 0) return undefined;

  const texts = all.filter(({ counted }) => counted.length > 0);
  const lack = `nothing to predict within max_length (${max_length}). Raise it, or give texts of two tokens or more.`;
  if (texts.length === 0) throw new TunesmithError("invalid_spec", `every text has ${lack}`);
  if (texts.length < all.length) warn(`Leaving out ${all.length - texts.length} of ${all.length} texts, with ${lack}`);
  if (!sample) return { name: "your texts", texts };
  const name = sample.trainedOn ? "the training data" : `the rows of ${sample.dataset.name}`;
  return { name, dataset: pinnedRef(sample.dataset), texts };
}

function sideOf(inspector: Inspection, signal: AbortSignal): Side {
  return {
    anatomy: inspector.anatomy,
    run: (probes) => inspector.run(probes, signal),
    unembed: (residuals) => inspector.unembed(residuals, {}, signal),
  };
}

function averagesOf({ summary: { texts, tokens, kl, flipped, correct, nll } }: Group): Record<string, unknown> {
  return { texts, tokens, kl, flipped, correct, nll };
}
