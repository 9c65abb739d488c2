import type { AnalysisSpec } from "../../domain/analysis/analysis-spec.ts";
import type { AnalysisCase } from "../../domain/analysis/case.ts";
import { renderTrainingRow } from "../../domain/analysis/diff/texts.ts";
import type { ChatSample } from "../../domain/analysis/ops/operation.ts";
import { operationOf } from "../../domain/analysis/ops/ops.ts";
import { type RawPrompt, rowReader } from "../../domain/analysis/prompt-rows.ts";
import { tokenizeCase } from "../../domain/analysis/tokenize-case.ts";
import { checkColumnNames, checkColumns } from "../../domain/data/datasets/columns.ts";
import { pinnedRef } from "../../domain/data/datasets/dataset.ts";
import { forChats } from "../../domain/data/datasets/examples.ts";
import { checkPairColumns } from "../../domain/data/datasets/preferences.ts";
import type { LoadedChatFormat } from "../../domain/models/model-format.ts";
import { selectRows } from "../../domain/runs/spec.ts";
import { rethrowAt } from "../../domain/validation.ts";
import { checkRows } from "../data/datasets/check-rows.ts";
import type { Datasets } from "../data/datasets/datasets.ts";
import type { LoadedModel, Models } from "../models/models.ts";

/** Returns the spec's prompts or dataset rows, tokenized for the model. */
export async function loadCases(
  spec: AnalysisSpec,
  model: LoadedModel,
  datasets: Datasets,
  signal?: AbortSignal,
): Promise<AnalysisCase[]> {
  if (needsNoCases(spec)) return [];
  // The prompts are left out, because these settings are copied to the process pool with every call.
  const settings = { ...spec, prompts: undefined, contextLength: model.contextLength };
  const tokenize = (written: RawPrompt, where: string): Promise<AnalysisCase> =>
    model.run(tokenizeCase, settings, written, where);
  const cases: AnalysisCase[] = [];
  if (spec.dataset === undefined) {
    const { prompts = [] } = spec;
    for (const i of selectRows(prompts.length, spec)) {
      const prompt = prompts[i] as (typeof prompts)[number];
      const written = typeof prompt === "string" ? { text: prompt } : prompt;
      cases.push(await tokenize(written, `prompts[${i}]`).catch(rethrowAt(`prompts[${i}]`, "invalid_data")));
    }
    return cases;
  }
  const dataset = await datasets.get(spec.dataset);
  const read = rowReader(spec, dataset.columns);
  const rows = datasets.scan(dataset, selectRows(dataset.rows, spec), signal);
  await checkRows(rows, async (row) => cases.push(await tokenize(read(row), `line ${row.line}`)));
  return cases;
}

/** True if the spec does not say how to make cases, and every operation can sample its own chats instead. */
export function needsNoCases({ ops, prompts, columns, template }: AnalysisSpec): boolean {
  return (prompts ?? columns ?? template) === undefined && ops.every((op) => operationOf(op).findsTexts);
}

const DEFAULT_ROWS = 32;

/**
 * Samples dataset rows, rendered as the run that trained the spec's model (or else `other`) rendered them. They come
 * from the spec's dataset, or else from that run's dataset. Returns undefined if there is neither.
 */
export async function sampleChats(
  spec: AnalysisSpec,
  other: string,
  format: LoadedChatFormat,
  { models, datasets }: { models: Models; datasets: Datasets },
): Promise<ChatSample | undefined> {
  const lineage = (await models.lineage(spec.model)) ?? (await models.lineage(other));
  const training = lineage?.run.spec;
  const ref = spec.dataset ?? training?.dataset;
  if (ref === undefined) return undefined;

  const dataset = await datasets.get(ref);
  const trainedOn = pinnedRef(dataset) === training?.dataset;
  if (training?.kind === "dpo") checkPairColumns(training.columns, dataset.columns);
  else if (training?.kind === "sft" && training.columns?.text !== undefined)
    checkColumnNames(training.columns, dataset.columns);
  else checkColumns(training && forChats(training).columns, dataset.columns);
  const pool = selectRows(dataset.rows, trainedOn ? training : { seed: 0 });
  const ids = selectRows(pool.length, { seed: spec.seed, limit: spec.limit ?? DEFAULT_ROWS }).map(
    (i) => pool[i] as number,
  );

  const chats: ChatSample["chats"][number][] = [];
  await checkRows(datasets.scan(dataset, ids), async (row) => {
    const example = await format.run(renderTrainingRow, row, training);
    if (example) chats.push({ where: `line ${row.line}`, example });
  });
  return { dataset, trainedOn, chats };
}
