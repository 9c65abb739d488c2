import { type Message, textOf } from "../../domain/chat/message.ts";
import type { Dataset } from "../../domain/data/datasets/dataset.ts";
import { toPairOfChats } from "../../domain/data/datasets/preferences.ts";
import type { SourceRow } from "../../domain/data/datasets/row.ts";
import { toChat } from "../../domain/data/datasets/row-chats.ts";
import { unlessInvalid } from "../../domain/errors.ts";
import { selectRows } from "../../domain/runs/spec.ts";
import type { DpoSpec } from "../../domain/training/dpo-spec.ts";
import type { SftSpec, TrainingSpec } from "../../domain/training/training-spec.ts";
import type { Datasets } from "../data/datasets/datasets.ts";

/** The system message with which every row of a run begins, if there is one. It reads only up to a row that differs. */
export async function sharedSystemMessage(
  spec: TrainingSpec,
  dataset: Dataset,
  datasets: Datasets,
): Promise<string | undefined> {
  let shared: string | undefined;
  for await (const row of datasets.scan(dataset, selectRows(dataset.rows, spec))) {
    const chat = chatOf(row, spec as SftSpec | DpoSpec) ?? [];
    const [first] = chat;
    if (!first || chat.every(({ trainable }) => trainable === false)) continue;
    shared ??= textOf(first);
    if (first.role !== "system" || textOf(first).trim() !== shared.trim()) return undefined;
  }
  return shared || undefined;
}

/** Undefined for a tie, which is not trained on, and for a faulty row, which the run's own check goes on to name. */
function chatOf(row: SourceRow, spec: SftSpec | DpoSpec): readonly Message[] | undefined {
  return unlessInvalid(() =>
    spec.kind === "dpo" ? toPairOfChats(row, spec.columns)?.chosen : toChat(row, spec).messages,
  );
}
