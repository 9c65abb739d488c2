/** The data and the objective of an `sft` run on raw text. */

import { chunks, range } from "../../domain/collections.ts";
import { nameRows } from "../../domain/data/datasets/findings.ts";
import type { LoadedChatFormat } from "../../domain/models/model-format.ts";
import { Pcg64 } from "../../domain/random.ts";
import type { PerplexityResult } from "../../domain/runs/results.ts";
import { selectRows } from "../../domain/runs/spec.ts";
import type { BatchPlan, TrainingBatch } from "../../domain/training/batches.ts";
import { finite, natsAndBytes, type TrainingMetrics, trainMetrics } from "../../domain/training/metrics.ts";
import {
  type DocumentSplit,
  relatedDocuments,
  splitDocuments,
  type TokenizedDocument,
} from "../../domain/training/text/document-split.ts";
import { documentMarks } from "../../domain/training/text/document-tokens.ts";
import { DEFAULT_BLOCK_LENGTH, PackedText } from "../../domain/training/text/packed-text.ts";
import { comparePerplexity, HeldOutLoss } from "../../domain/training/text/perplexity.ts";
import type { ResolvedSpec, SftSpec } from "../../domain/training/training-spec.ts";
import { specError, withErrorPrefix } from "../../domain/validation.ts";
import type { Trainer } from "../../ports/trainer.ts";
import { rowsError } from "../data/datasets/check-rows.ts";
import type { Datasets } from "../data/datasets/datasets.ts";
import { readDocuments } from "../data/datasets/documents.ts";
import type { LoadedModel } from "../models/models.ts";
import type { RunContext } from "../runs/run-context.ts";
import { startingWeights, type TrainingObjective } from "./training-loop.ts";
import { planBatches } from "./training-rows.ts";

/** Held-out text is scored about this many tokens at a time, so that memory does not grow with its size. */
const TOKENS_PER_PASS = 32_768;

export interface TrainingText {
  readonly train: PackedText;
  readonly test: PackedText;
  readonly warnings: string[];
}

/** Tokenizes every document, holds some out, and packs both parts. The same spec always gives the same blocks. */
export async function trainingText(
  spec: SftSpec,
  column: string,
  format: LoadedChatFormat,
  datasets: Datasets,
  signal?: AbortSignal,
): Promise<TrainingText> {
  async function read(ref: string, limit?: number): Promise<{ documents: TokenizedDocument[]; warnings: string[] }> {
    const dataset = await datasets.get(ref);
    const request = { dataset, ids: selectRows(dataset.rows, { ...spec, limit }), groupBy: spec.group_by };
    const { documents, findings } = await readDocuments(datasets, { ...request, column, format, signal });
    const faulty = findings.list().find(({ severity }) => severity === "error");
    if (faulty) throw rowsError(faulty.count, faulty.rows);
    if (documents.length === 0) throw specError("columns.text", `"${column}" is empty in every row.`);
    const warnings = findings.list().map(({ summary, rows, count }) => {
      const lines = rows.map(({ line }) => line);
      return `${summary}: ${nameRows(lines, count)}. In the first, ${rows[0]?.details.join(" ")}`;
    });
    return { documents, warnings };
  }

  const own = await read(spec.dataset, spec.limit);
  const given = spec.test_dataset ? await withErrorPrefix("test_dataset", read(spec.test_dataset)) : undefined;
  const split = given ? splitByDataset(own.documents, given.documents, spec) : splitDocuments(own.documents, spec);
  const pack = (texts: readonly Uint32Array[]): PackedText =>
    new PackedText(texts, documentMarks(format.profile), spec.max_length ?? DEFAULT_BLOCK_LENGTH);
  return {
    train: pack(split.train),
    test: pack(split.test),
    warnings: [...own.warnings, ...split.warnings, ...(given?.warnings ?? []).map((text) => `test_dataset: ${text}`)],
  };
}

/** Holds out the documents of `test_dataset`, and skips the training documents that are related to any of them. */
function splitByDataset(
  own: readonly TokenizedDocument[],
  test: readonly TokenizedDocument[],
  spec: SftSpec,
): DocumentSplit {
  const groups = relatedDocuments([...own, ...test], spec);
  const leaking = new Set(groups.filter((group) => group.some((i) => i >= own.length)).flat());
  const kept = own.filter((_, i) => !leaking.has(i));
  if (kept.length === 0) {
    throw specError("test_dataset", "it has every training document. Name other documents, or set test_size.");
  }
  const lines = own.filter((_, i) => leaking.has(i)).map(({ line }) => line);
  const shared = `Skipping ${nameRows(lines)} whose text${spec.group_by ? " or group" : ""} is in test_dataset too.`;
  return {
    train: new Pcg64(spec.seed).shuffle(kept).map(({ tokens }) => tokens),
    test: test.map(({ tokens }) => tokens),
    warnings: lines.length > 0 ? [shared] : [],
  };
}

/** Cross-entropy on every token of packed text. The rows of its batches are the indices of blocks. */
export class TextObjective implements TrainingObjective<number> {
  readonly plan: BatchPlan<number>;
  private before: HeldOutLoss | undefined;
  private latest: HeldOutLoss | undefined;

  constructor(
    private readonly text: TrainingText,
    private readonly spec: ResolvedSpec<SftSpec>,
    private readonly model: LoadedModel,
    private readonly run: RunContext,
  ) {
    this.plan = planBatches(range(text.train.blockCount), spec);
  }

  async backward(
    trainer: Trainer,
    { step, rows }: TrainingBatch<number>,
  ): Promise<{ metrics: Promise<TrainingMetrics> }> {
    // The starting weights are measured even under `eval_every: 0`, since the result compares with them.
    const initial = step === 0 && !this.latest ? await this.evaluate(trainer) : {};
    if (step === 0) this.before = this.latest;
    const data = rows.map((index) => this.text.train.block(index)).map(({ documents: _, ...datum }) => datum);
    // Unlike chats, text without a template can get a poor gradient from `roughLogprobs`.
    const pass = trainer.forwardBackward(data, { signal: this.run.signal });
    return {
      metrics: pass.then(({ logprobs }) => ({ ...trainMetrics(data, logprobs, this.model.profile), ...initial })),
    };
  }

  async evaluate(trainer: Trainer): Promise<TrainingMetrics> {
    if (this.text.test.blockCount === 0) return {};
    const { loss, bpb } = await this.measure(trainer);
    this.latest = loss;
    return { "test/nll": finite(loss.nll), "test/bpb": finite(bpb), "test/perplexity": loss.perplexity.value };
  }

  /** Compares the final weights with the starting ones. Call it after training. Undefined if nothing is held out. */
  async perplexity(): Promise<PerplexityResult | undefined> {
    return this.latest && comparePerplexity(this.before ?? (await this.measureStart()), this.latest);
  }

  /** A resumed run did not see the first step, and the stored metrics lack the loss of each document. */
  private async measureStart(): Promise<HeldOutLoss> {
    const { spec, model, run } = this;
    const request = { owner: run.id, model: model.pinned.base, start: startingWeights(spec, model), frozen: true };
    const trainer = await model.backend.openTrainer(request, run.fetching);
    try {
      return (await this.measure(trainer)).loss;
    } finally {
      await trainer.close();
    }
  }

  private async measure(trainer: Trainer): Promise<{ loss: HeldOutLoss; bpb: number }> {
    const { test } = this.text;
    const loss = new HeldOutLoss(test);
    const total = { nats: 0, bytes: 0 };
    const perPass = Math.ceil(TOKENS_PER_PASS / (this.spec.max_length ?? DEFAULT_BLOCK_LENGTH));
    for (const indices of chunks(range(test.blockCount), perPass)) {
      const blocks = indices.map((index) => test.block(index));
      const data = blocks.map(({ documents: _, ...datum }) => datum);
      const { logprobs } = await trainer.forward(data, { signal: this.run.signal });
      loss.add(blocks, logprobs);
      const { nats, bytes } = natsAndBytes(data, logprobs, this.model.profile);
      total.nats += nats;
      total.bytes += bytes;
    }
    return { loss, bpb: total.nats / (Math.LN2 * total.bytes) };
  }
}
