import type { Message } from "../../../domain/chat/message.ts";
import { checkColumns } from "../../../domain/data/datasets/columns.ts";
import type { Dataset } from "../../../domain/data/datasets/dataset.ts";
import { nameRows } from "../../../domain/data/datasets/findings.ts";
import type { SourceRow } from "../../../domain/data/datasets/row.ts";
import { toEvalCase } from "../../../domain/data/datasets/row-chats.ts";
import type { LoadedChatFormat } from "../../../domain/models/model-format.ts";
import { renderPrompt } from "../../../domain/models/renderers/rendering.ts";
import { selectRows } from "../../../domain/runs/spec.ts";
import type { Problem } from "../../../domain/training/rl/environment.ts";
import type { OnPolicySpec } from "../../../domain/training/rl/on-policy-spec.ts";
import { specError } from "../../../domain/validation.ts";
import { checkRows } from "../../data/datasets/check-rows.ts";
import type { Datasets } from "../../data/datasets/datasets.ts";
import type { RowReader, Surveyed } from "../training-rows.ts";

/** A dataset's rows as problems. They are read when needed and not kept, so a run holds only their ids. */
export class Problems implements RowReader {
  constructor(
    private readonly spec: OnPolicySpec,
    private readonly format: LoadedChatFormat,
    readonly dataset: Dataset,
    private readonly datasets: Datasets,
  ) {}

  async get(ids: readonly number[]): Promise<Problem[]> {
    return (await this.datasets.rowsById(this.dataset, ids)).map((row) => ({ ...toEvalCase(row, this.spec), row }));
  }

  chatOf(row: SourceRow): Message[] {
    const { prompt, target } = toEvalCase(row, this.spec);
    return target === null ? prompt : [...prompt, { role: "assistant", content: target }];
  }

  /** Renders every prompt once. Refuses faulty rows, and skips those that leave no room for a reply. */
  async survey(signal?: AbortSignal): Promise<Surveyed> {
    const { spec, dataset } = this;
    const { max_length = Number.POSITIVE_INFINITY } = spec;
    checkColumns(spec.columns, dataset.columns);
    const usable: number[] = [];
    const tooLong: number[] = [];
    await checkRows(this.datasets.scan(dataset, selectRows(dataset.rows, spec), signal), async (row) => {
      const { prompt, tools } = toEvalCase(row, spec);
      const { tokens } = await this.format.run(renderPrompt, prompt, tools, max_length);
      if (tokens) usable.push(row.id);
      else tooLong.push(row.line);
    });
    if (tooLong.length === 0) return { usable, warnings: [] };

    const fault = `no room for a reply within max_length (${max_length}). Raise it, or shorten the prompts.`;
    if (usable.length === 0) throw specError("max_length", `every prompt leaves ${fault}`);
    return { usable, warnings: [`Skipping ${nameRows(tooLong)} with ${fault}`] };
  }
}
