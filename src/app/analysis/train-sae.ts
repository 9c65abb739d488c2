import type { AnalysisCase } from "../../domain/analysis/case.ts";
import type { Figure } from "../../domain/analysis/figure.ts";
import { blockHook } from "../../domain/analysis/model-structure.ts";
import { type Matrix, rowsFrom, zeros } from "../../domain/analysis/nd-array.ts";
import type { OperationContext, OperationResult } from "../../domain/analysis/ops/operation.ts";
import { splitCorpus, type TrainSaeOptions, type TrainTestSplit } from "../../domain/analysis/ops/train-sae.ts";
import {
  type ActivationRows,
  countRows,
  type DictionaryHooks,
  readRows,
} from "../../domain/analysis/sae/activations.ts";
import { decode, encode, latentCount, type SparseDictionary } from "../../domain/analysis/sae/dictionary.ts";
import { multiplyOn, widthOf } from "../../domain/analysis/sae/load.ts";
import { type ReconstructionMetrics, ReconstructionTally } from "../../domain/analysis/sae/reconstruction.ts";
import { layerPrefix, saeLensFiles, writeSaeLens } from "../../domain/analysis/sae/saelens.ts";
import { chunks } from "../../domain/collections.ts";
import { orUndefined, TunesmithError } from "../../domain/errors.ts";
import { meanOf } from "../../domain/statistics/moments.ts";
import { trainDictionary } from "./sae-training-loop.ts";

/** The report is written last, so a dictionary that has one has finished training. */
const REPORT_FILE = "report.json";
const STATE_FILE = "training.safetensors";
const CURVE_POINTS = 100;
const ROWS_AT_ONCE = 1024;
/** The most memory that the collected activations may take at once. */
const MEMORY_BYTES = 2 * 2 ** 30;

interface SaeTrainingReport extends ReconstructionMetrics {
  readonly hook: string;
  readonly output_hook: string;
  readonly latents: number;
  readonly revived: number;
  readonly curve: { x: number; y: number }[];
}

/** One dictionary to train: its hooks, its index among the run's dictionaries, and the prefix of its files. */
type SaeTrainingJob = DictionaryHooks & { readonly index: number; readonly prefix: string };

/** Runs the `train_sae` operation: collects activations, then trains, evaluates and saves each dictionary. */
export async function runTrainSae(options: TrainSaeOptions, context: OperationContext): Promise<OperationResult> {
  const corpus = splitCorpus(options, context.cases, context.seed);
  const jobs = jobsOf(options, context.inspector.structure.layers);
  const reports = await trainAll(jobs, corpus, options, context);
  const dictionaries = reports.map(({ curve, ...report }) => report);
  const explained = dictionaries.flatMap(({ explained_variance }) => explained_variance ?? []);
  return {
    summary: {
      l0: meanOf(dictionaries.map(({ l0 }) => l0)),
      explained_variance: explained.length > 0 ? meanOf(explained) : null,
      train_tokens: countRows(corpus.train, Number(options.skip_first)),
      skip_first: options.skip_first,
      dictionaries,
    },
    figures: figuresOf(reports, options),
    files: jobs.flatMap(({ prefix }) => saeLensFiles(prefix)),
  };
}

function jobsOf({ hook, output_hook }: TrainSaeOptions, layers: number): SaeTrainingJob[] {
  if (hook) return [{ hook, outputHook: output_hook ?? hook, index: 0, prefix: "" }];
  return Array.from({ length: layers }, (_, layer) => ({
    hook: blockHook(layer, "ln2.hook_normalized"),
    outputHook: blockHook(layer, "hook_mlp_out"),
    index: layer,
    prefix: layerPrefix(layer),
  }));
}

/** Trains each unfinished dictionary. Progress counts the tokens read for it, and then the tokens trained on. */
async function trainAll(
  jobs: SaeTrainingJob[],
  corpus: TrainTestSplit,
  options: TrainSaeOptions,
  context: OperationContext,
): Promise<SaeTrainingReport[]> {
  const { folder, progress } = context;
  const [cases, skip] = [[...corpus.train, ...corpus.heldOut], Number(options.skip_first)];
  const rowCount = countRows(cases, skip);
  const training = options.steps * options.batch_size;
  const total = jobs.length * (rowCount + training);

  const reports: SaeTrainingReport[] = [];
  for (const { prefix } of jobs) {
    const saved = await orUndefined(folder.read(prefix + REPORT_FILE), "not_found");
    if (saved) reports.push(JSON.parse(new TextDecoder().decode(saved)));
  }
  let done = reports.length * (rowCount + training);
  for (const group of chunks(jobs.slice(reports.length), sitesAtOnce(jobs[0] as SaeTrainingJob, rowCount, context))) {
    const rows = await collectRows(group, cases, skip, context, (read) => progress(done + read * group.length, total));
    done += rowCount * group.length;
    for (const [i, job] of group.entries()) {
      const onStep = (step: number): Promise<void> => progress(done + step * options.batch_size, total);
      reports.push(await trainOne(job, rows[i] as ActivationRows, corpus, options, { ...context, onStep }));
      done += training;
    }
  }
  return reports;
}

/** Trains, evaluates and saves one dictionary. `rows` holds the training texts, followed by the held-out texts. */
async function trainOne(
  { hook, outputHook, index, prefix }: SaeTrainingJob,
  rows: ActivationRows,
  corpus: TrainTestSplit,
  options: TrainSaeOptions,
  context: OperationContext & { onStep(done: number): Promise<void> },
): Promise<SaeTrainingReport> {
  const { inspector, folder, signal, onStep } = context;
  const { steps, batch_size: batchSize, learning_rate: learningRate } = options;
  const latents = options.latents ?? 4 * widthOf(inspector.structure, hook);
  const k = Math.min(options.k, latents);
  const trainRows = countRows(corpus.train, Number(options.skip_first));
  const stateFile = prefix + STATE_FILE;
  const { dictionary, losses, revived } = await trainDictionary(
    { hook, outputHook },
    sliceRows(rows, 0, trainRows),
    { latents, k, steps, batchSize, learningRate, seed: [context.seed, index] },
    { multiply: multiplyOn(context), signal, folder, stateFile, onStep },
  );

  const stride = Math.ceil(steps / CURVE_POINTS);
  const report: SaeTrainingReport = {
    hook,
    output_hook: outputHook,
    latents: latentCount(dictionary),
    ...(await measureReconstruction(dictionary, sliceRows(rows, trainRows), context)),
    revived,
    curve: [...chunks(losses, stride)].map((some, i) => ({ x: i * stride, y: meanOf(some) })),
  };
  await writeSaeLens(folder, prefix, dictionary, { model_name: context.model });
  await folder.write(prefix + REPORT_FILE, JSON.stringify(report));
  // Empty the training state, which is three times the dictionary's size and no longer needed.
  await folder.writeTensors(stateFile, {});
  return report;
}

async function measureReconstruction(
  dictionary: SparseDictionary,
  rows: ActivationRows,
  context: OperationContext,
): Promise<ReconstructionMetrics> {
  const tally = new ReconstructionTally(dictionary.decoderBias.length);
  for (let start = 0; start < (rows.inputs.dims[0] ?? 0); start += ROWS_AT_ONCE) {
    const { inputs, targets } = sliceRows(rows, start, ROWS_AT_ONCE);
    const codes = await encode(dictionary, inputs, multiplyOn(context));
    tally.add(codes, decode(dictionary, codes, inputs), targets);
  }
  return tally.fit;
}

function sliceRows({ inputs, targets }: ActivationRows, start: number, count?: number): ActivationRows {
  const some = rowsFrom(inputs, start, count);
  return { inputs: some, targets: targets === inputs ? some : rowsFrom(targets, start, count) };
}

function figuresOf(reports: readonly SaeTrainingReport[], { skip_first }: TrainSaeOptions): Figure[] {
  return [
    {
      kind: "table",
      title: "Fit on held-out text",
      caption:
        "L0 is how many latents fire on a token. Explained variance is 1 for a perfect prediction, and 0 for always " +
        `giving the mean. Each text's first position is ${skip_first ? "left out" : "included"}.`,
      columns: ["Predicts", "L0", "Explained variance", "Latents", "Live on this text", "Tokens"],
      rows: reports.map((r) => [r.output_hook, r.l0, r.explained_variance, r.latents, r.live_latents, r.tokens]),
    },
    {
      kind: "lines",
      title: "Training",
      caption: "Lower is better. If the held-out fit is much worse than where a line ends, more text will help.",
      xLabel: "Step",
      yLabel: "Unexplained variance",
      series: reports.map(({ output_hook, curve }) => ({ name: output_hook, points: curve })),
    },
  ];
}

/** Returns how many dictionaries like `site` can have `rows` rows of activations in memory at once. */
function sitesAtOnce(site: DictionaryHooks, rows: number, { inspector: { structure } }: OperationContext): number {
  const widths = [...new Set([site.hook, site.outputHook])].map((hook) => widthOf(structure, hook));
  const rowBytes = widths.reduce((sum, width) => sum + width * Float32Array.BYTES_PER_ELEMENT, 0);
  const room = Math.floor(MEMORY_BYTES / rowBytes);
  if (rows <= room) return Math.floor(room / rows);
  const message = `The activations of ${rows} tokens would take over 2 GB. Set max_tokens below ${room}.`;
  throw new TunesmithError("too_large", message);
}

/** Runs the model on all the cases, and returns the activations at each site. */
async function collectRows(
  sites: readonly DictionaryHooks[],
  cases: readonly AnalysisCase[],
  skip: number,
  context: OperationContext,
  onRead: (rows: number) => Promise<void>,
): Promise<ActivationRows[]> {
  const room = (hook: string): Matrix => zeros(countRows(cases, skip), widthOf(context.inspector.structure, hook));
  const all = sites.map(({ hook, outputHook }) => {
    const inputs = room(hook);
    return { inputs, targets: outputHook === hook ? inputs : room(outputHook) };
  });
  let filled = 0;
  for await (const batch of readRows(sites, cases, skip, context)) {
    batch.rows.forEach((rows, site) => {
      for (const side of ["inputs", "targets"] as const) {
        all[site]?.[side].data.set(rows[side].data, filled * (rows[side].dims[1] ?? 0));
      }
    });
    filled += countRows(batch.cases, skip);
    await onRead(filled);
  }
  return all;
}
