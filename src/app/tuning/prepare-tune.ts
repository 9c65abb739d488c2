import { Readable } from "node:stream";
import { francAll } from "franc";
import { inject, injectable } from "inversify";
import { chunks } from "../../domain/collections.ts";
import { checkColumns, requireColumns } from "../../domain/data/datasets/columns.ts";
import type { Dataset } from "../../domain/data/datasets/dataset.ts";
import { pinnedRef } from "../../domain/data/datasets/dataset.ts";
import { hasCode } from "../../domain/errors.ts";
import { withPauses } from "../../domain/event-loop.ts";
import { BUILTIN_TINY } from "../../domain/models/base-model.ts";
import type { PinnedEmbedder } from "../../domain/models/embedding-model.ts";
import { TUNE_EMBEDDERS } from "../../domain/models/embedding-model.ts";
import type { PinnedChatModel } from "../../domain/models/pinned-model.ts";
import { Pcg64 } from "../../domain/random.ts";
import { formatCount } from "../../domain/text/quantities.ts";
import type { Example } from "../../domain/tuning/example.ts";
import { exampleOf } from "../../domain/tuning/example.ts";
import { findColumns, unusedColumnWarnings } from "../../domain/tuning/find-columns.ts";
import { findTask } from "../../domain/tuning/find-task.ts";
import { checkRowCount } from "../../domain/tuning/three-way-split.ts";
import type { TuneRequest, TuneSpec } from "../../domain/tuning/tune-spec.ts";
import { DEFAULT_BASE_MODEL } from "../../domain/tuning/tune-spec.ts";
import { checkAt, specError, withErrorPrefix } from "../../domain/validation.ts";
import type { StoredRow } from "../../ports/dataset-store.ts";
import { checkRows } from "../data/datasets/check-rows.ts";
import { Datasets } from "../data/datasets/datasets.ts";
import { fingerprint } from "../data/datasets/fingerprint.ts";
import { PipelineStaleness } from "../data/pipelines/staleness.ts";
import { ChatModels } from "../models/chat-models.ts";
import { Embeddings } from "../models/embeddings.ts";
import { Models } from "../models/models.ts";
import type { PreparedRun } from "../runs/kinds.ts";
import { candidatesFor, isCandidate, usesBaseModel } from "./candidates/candidates.ts";

/** The columns and the task are found from a seeded sample of this many rows, or fewer if they are long. */
const SAMPLE = { rows: 5000, characters: 20e6, targetCharacters: 1e6 };
/** Reading, splitting and indexing this much for each second of the budget takes about a third of the budget. */
const PER_SECOND = { rows: 3500, characters: 400_000 };
/** A run holds the text of its rows in memory. */
const MAX_CHARACTERS = 200e6;

/** Checks a tune run at submission, finds its columns and its task, and pins its models. */
@injectable()
export class PrepareTune {
  constructor(
    @inject(Datasets) private readonly datasets: Datasets,
    @inject(Models) private readonly models: Models,
    @inject(ChatModels) private readonly chats: ChatModels,
    @inject(Embeddings) private readonly embeddings: Embeddings,
    @inject(PipelineStaleness) private readonly staleness: PipelineStaleness,
  ) {}

  async prepare(request: TuneRequest): Promise<PreparedRun<TuneSpec>> {
    const dataset = await this.datasets.get(request.dataset);
    const test = request.test_dataset === undefined ? undefined : await this.datasets.get(request.test_dataset);
    const { columns, examples, rowSize, unused } = await this.sampleOf(dataset, request);
    requireColumns("group_by", request.group_by ? [request.group_by] : [], dataset.columns);
    if (test) await withErrorPrefix("test_dataset", (async () => checkColumns(columns, test.columns))());
    const task = findTask(request, distinctTargets(examples));

    const warnings = [...(await this.staleness.checkForTraining(request.dataset, request.allow_stale)), ...unused];
    const unreachable = (what: string) => (error: unknown) => {
      if (!hasCode(error, "hub_unreachable")) throw error;
      warnings.push(`Going on without ${what}. ${error.message}`);
      return undefined;
    };
    const found = { ...request, ...task, columns };
    const suited = candidatesFor(found).map(({ name }) => name);
    const base = await this.pinBase(request, suited, unreachable);
    const models: Record<string, PinnedChatModel> = base ? { [base.name]: base.pinned } : {};
    for (const [at, name] of request.rivals.entries()) models[name] ??= await this.pinRival(name, at, request);

    const embedders = request.embedding_models ?? defaultEmbedders(request, examples);
    const embedding_models: PinnedEmbedder[] = [];
    for (const name of embedders.map((each) => (typeof each === "string" ? each : each.name))) {
      const pinning = this.embeddings.pin(name, { precision: "int8" });
      const pinned = await (request.embedding_models
        ? checkAt("embedding_models", () => pinning, { asInvalidSpec: "invalid_request" })
        : pinning.catch(unreachable(name)));
      if (pinned) embedding_models.push(pinned);
    }

    const limit = request.limit ?? rowLimit(request.minutes, rowSize);
    const isLimited = limit < Math.max(dataset.rows, test?.rows ?? 0);
    if (isLimited && request.limit === undefined) {
      warnings.push(
        `Using a random ${formatCount(limit)} of the rows, as time or memory allows no more. See \`limit\`.`,
      );
    }
    const spec: TuneSpec = {
      ...found,
      dataset: pinnedRef(dataset),
      test_dataset: test && pinnedRef(test),
      base_model: base?.name,
      backend: base?.pinned.provider,
      embedding_models,
      candidates: suited.filter((name) => base || !usesBaseModel(name)),
      limit: isLimited ? limit : request.limit,
    };
    return { spec, models, warnings };
  }

  private async sampleOf(
    dataset: Dataset,
    { columns: given = {}, group_by, seed }: TuneRequest,
  ): Promise<{ columns: TuneSpec["columns"]; examples: Example[]; rowSize: number; unused: string[] }> {
    const ids = new Pcg64(seed).permutation(dataset.rows).slice(0, SAMPLE.rows);
    const rows: StoredRow[] = [];
    let characters = 0;
    for await (const row of this.datasets.scan(dataset, ids)) {
      rows.push(row);
      characters += JSON.stringify(row.values).length;
      if (characters > SAMPLE.characters) break;
    }
    const values = rows.map((row) => row.values);
    const columns = findColumns(given, dataset.columns, values, group_by);
    const examples: Example[] = [];
    await checkRows(withPauses(Readable.from(rows)), (row: StoredRow) => {
      const example = exampleOf(row, columns);
      if (example) examples.push(example);
    });
    if (rows.length === dataset.rows || examples.length === 0) checkRowCount(examples.length);
    const wasChosen = columns && !(given.input && given.target);
    const unused = wasChosen
      ? unusedColumnWarnings([columns.input, columns.target, group_by], dataset.columns, values)
      : [];
    return { columns, examples, rowSize: characters / rows.length, unused };
  }

  /** Pins the base model if a candidate needs it. Only the default may be left out because the Hub is unreachable. */
  private async pinBase(
    { base_model, backend }: TuneRequest,
    candidates: readonly string[],
    unreachable: (what: string) => (error: unknown) => undefined,
  ): Promise<{ name: string; pinned: PinnedChatModel } | undefined> {
    if (!candidates.some(usesBaseModel)) return undefined;
    const name = base_model ?? DEFAULT_BASE_MODEL;
    const resolving = this.models.resolve(name, { provider: backend });
    if (!(await (base_model || backend ? resolving : resolving.catch(unreachable(name))))) return undefined;
    return { name, pinned: this.chats.withServer(await this.models.pin(name, { provider: backend })) };
  }

  private async pinRival(name: string, at: number, { max_cost, rivals }: TuneRequest): Promise<PinnedChatModel> {
    const where = `rivals[${at}]`;
    if (rivals.indexOf(name) !== rivals.lastIndexOf(name)) throw specError(where, `${name} is listed twice.`);
    if (isCandidate(name)) throw specError(where, `${name} is also a candidate's name. Give the model another.`);
    const pinned = await checkAt(where, () => this.models.pin(name), { asInvalidSpec: "invalid_request" });
    this.chats.checkBudget(name, pinned, max_cost);
    return this.chats.withServer(pinned);
  }
}

/** The target of each different row, since a repeated row would make any target look like a class. */
function distinctTargets(examples: readonly Example[]): string[] {
  const distinct = new Map(examples.map(({ text, target }) => [fingerprint(`${text}\n${target}`), target]));
  let characters = 0;
  return [...distinct.values()].filter((target) => {
    const hasRoom = characters < SAMPLE.targetCharacters;
    characters += target.length;
    return hasRoom;
  });
}

function rowLimit(minutes: number, rowSize: number): number {
  const seconds = 60 * minutes;
  const characters = Math.min(MAX_CHARACTERS, PER_SECOND.characters * seconds);
  return Math.floor(Math.max(100, Math.min(PER_SECOND.rows * seconds, characters / rowSize)));
}

/** builtin/tiny is for trying things without a network, so it gets no embedding model to download. */
function defaultEmbedders({ base_model }: TuneRequest, examples: readonly Example[]): readonly string[] {
  if (base_model === BUILTIN_TINY) return [];
  const sample = examples.slice(0, 100).map(({ text }) => text.slice(0, 200));
  const groups = Array.from(chunks(sample, 10), (texts) => texts.join(" "));
  // franc often ranks Scots first for English, so it is enough that English comes close to the top.
  const english = groups.filter((text) =>
    francAll(text).some(([code, fit]) => ["eng", "und"].includes(code) && fit > 0.97),
  );
  return english.length >= 0.7 * groups.length ? TUNE_EMBEDDERS.english : TUNE_EMBEDDERS.multilingual;
}
