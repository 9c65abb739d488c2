import type { AnalysisSpec } from "../../domain/analysis/analysis-spec.ts";
import { renderTrainingRow } from "../../domain/analysis/diff/texts.ts";
import type { ChatSample } from "../../domain/analysis/ops/operation.ts";
import { checkColumns } from "../../domain/data/datasets/columns.ts";
import { pinnedRef } from "../../domain/data/datasets/dataset.ts";
import { checkPairColumns } from "../../domain/data/datasets/preferences.ts";
import type { LoadedChatFormat } from "../../domain/models/model-format.ts";
import { selectRows } from "../../domain/runs/spec.ts";
import { checkRows } from "../data/datasets/check-rows.ts";
import type { Datasets } from "../data/datasets/datasets.ts";
import type { Models } from "../models/models.ts";

const DEFAULT_ROWS = 32;

/**
 * Rows with their replies, read as they were by the run that trained the spec's model, or else `other`.
 * They come from the spec's dataset, or else from that run's. Undefined if there is neither.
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
  else checkColumns(training?.columns, dataset.columns);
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
