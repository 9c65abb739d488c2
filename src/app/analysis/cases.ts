import type { AnalysisSpec } from "../../domain/analysis/analysis-spec.ts";
import type { AnalysisCase } from "../../domain/analysis/case.ts";
import { operationOf } from "../../domain/analysis/ops/ops.ts";
import { type RawPrompt, rowReader } from "../../domain/analysis/prompt-rows.ts";
import { tokenizeCase } from "../../domain/analysis/tokenize-case.ts";
import { hasCode } from "../../domain/errors.ts";
import { selectRows } from "../../domain/runs/spec.ts";
import { specError } from "../../domain/validation.ts";
import { checkRows } from "../data/datasets/check-rows.ts";
import type { Datasets } from "../data/datasets/datasets.ts";
import type { LoadedModel } from "../models/models.ts";

/** The spec's prompts or rows, tokenized for the model. */
export async function loadCases(
  spec: AnalysisSpec,
  model: LoadedModel,
  datasets: Datasets,
  signal?: AbortSignal,
): Promise<AnalysisCase[]> {
  if (needsNoCases(spec)) return [];
  // Without the prompts, which would make every call a long one.
  const settings = { ...spec, prompts: undefined, contextLength: model.contextLength };
  const tokenize = (written: RawPrompt, where: string): Promise<AnalysisCase> =>
    model.run(tokenizeCase, settings, written, where);
  const cases: AnalysisCase[] = [];
  if (spec.dataset === undefined) {
    const { prompts = [] } = spec;
    for (const i of selectRows(prompts.length, spec)) {
      const prompt = prompts[i] as (typeof prompts)[number];
      try {
        cases.push(await tokenize(typeof prompt === "string" ? { text: prompt } : prompt, `prompts[${i}]`));
      } catch (error) {
        throw hasCode(error, "invalid_data") ? specError(`prompts[${i}]`, error.message) : error;
      }
    }
    return cases;
  }
  const dataset = await datasets.get(spec.dataset);
  const read = rowReader(spec, dataset.columns);
  const rows = datasets.scan(dataset, selectRows(dataset.rows, spec), signal);
  await checkRows(rows, async (row) => cases.push(await tokenize(read(row), `line ${row.line}`)));
  return cases;
}

/** Operations that find their own texts read a dataset as whole chats, unless the spec says how to make cases. */
export function needsNoCases({ ops, prompts, columns, template }: AnalysisSpec): boolean {
  return (prompts ?? columns ?? template) === undefined && ops.every((op) => operationOf(op).findsTexts);
}
