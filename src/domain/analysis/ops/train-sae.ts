import { z } from "zod";
import { chunks } from "../../collections.ts";
import { TunesmithError } from "../../errors.ts";
import { meanOf } from "../../statistics/moments.ts";
import type { Figure } from "../figure.ts";
import { blockHook } from "../model-structure.ts";
import { rowsFrom } from "../nd-array.ts";
import { type ActivationRows, countRows, type DictionaryHooks, skipFirstOption } from "../sae/activations.ts";
import { collectRows, sitesAtOnce, splitCorpus, type TrainTestSplit } from "../sae/corpus.ts";
import { decode, encode, latentCount, type SparseDictionary } from "../sae/dictionary.ts";
import { multiplyOn, SAE_OUTPUT, widthOf } from "../sae/load.ts";
import { type ReconstructionMetrics, ReconstructionTally } from "../sae/reconstruction.ts";
import { layerPrefix, saeLensFiles, writeSaeLens } from "../sae/saelens.ts";
import { trainDictionary } from "../sae/train.ts";
import { defineOperation, type OperationContext, operationOptions, unlessMissing } from "./operation.ts";

const size = z.int().positive();

const options = operationOptions("train_sae", {
  hook: z.string().min(1).optional().describe("What it reads, such as blocks.2.hook_resid_pre"),
  output_hook: z.string().min(1).optional().describe("What it predicts instead, which makes it a transcoder"),
  every_mlp: z.boolean().default(false).describe("Instead of `hook`: a transcoder for the MLP of each layer"),
  latents: size
    .max(2 ** 17)
    .optional()
    .describe("Four times the hook's width by default"),
  k: size.default(32).describe("The latents that fire on a token"),
  steps: size.max(1_000_000).default(500),
  batch_size: size.max(8192).default(512).describe("In tokens"),
  learning_rate: z.number().positive().default(0.003),
  max_tokens: size.default(100_000).describe("Texts are drawn until they have this many"),
  test_share: z.number().gt(0).lt(1).default(0.1).describe("Of those texts, held out"),
  skip_first: skipFirstOption,
});
type TrainSaeOptions = z.output<typeof options>;

/** The report is written last, so a dictionary that has one has finished training. */
const REPORT_FILE = "report.json";
const STATE_FILE = "training.safetensors";
const CURVE_POINTS = 100;
const ROWS_AT_ONCE = 1024;

interface SaeTrainingReport extends ReconstructionMetrics {
  readonly hook: string;
  readonly output_hook: string;
  readonly latents: number;
  readonly revived: number;
  readonly curve: { x: number; y: number }[];
}

/** One dictionary to train: its hooks, its index among the run's dictionaries, and the prefix of its files. */
type SaeTrainingJob = DictionaryHooks & { readonly index: number; readonly prefix: string };

export const trainSae = defineOperation({
  options,
  outputs: [SAE_OUTPUT],

  check(options, { cases }) {
    const { hook, output_hook, every_mlp, latents, k } = options;
    const refuse = (message: string): TunesmithError => new TunesmithError("invalid_spec", message);
    if (every_mlp ? (hook ?? output_hook) : !hook) throw refuse("Give either `hook` or `every_mlp: true`.");
    if (latents !== undefined && k > latents) throw refuse(`k is ${k}, and there are only ${latents} latents.`);
    corpusOf(options, cases, 0);
  },

  async run(options, context) {
    const corpus = corpusOf(options, context.cases, context.seed);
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
  },
});

function corpusOf(options: TrainSaeOptions, cases: OperationContext["cases"], seed: number): TrainTestSplit {
  const { skip_first, max_tokens: maxTokens, test_share: testShare } = options;
  return splitCorpus(cases, { skip: Number(skip_first), maxTokens, testShare, seed });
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
    const saved = await unlessMissing(folder.read(prefix + REPORT_FILE));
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
  const course = {
    latents,
    k: Math.min(options.k, latents),
    steps,
    batchSize,
    learningRate,
    seed: [context.seed, index],
  };
  const trainRows = countRows(corpus.train, Number(options.skip_first));
  const [multiply, stateFile] = [multiplyOn(context), prefix + STATE_FILE];
  const around = { multiply, signal, folder, stateFile, onStep };
  const { dictionary, losses, revived } = await trainDictionary(
    { hook, outputHook },
    part(rows, 0, trainRows),
    course,
    around,
  );

  const stride = Math.ceil(steps / CURVE_POINTS);
  const report: SaeTrainingReport = {
    hook,
    output_hook: outputHook,
    latents: latentCount(dictionary),
    ...(await fitOn(dictionary, part(rows, trainRows), context)),
    revived,
    curve: [...chunks(losses, stride)].map((some, i) => ({ x: i * stride, y: meanOf(some) })),
  };
  await writeSaeLens(folder, prefix, dictionary, { model_name: context.model });
  await folder.write(prefix + REPORT_FILE, JSON.stringify(report));
  // Empty the training state, which is three times the dictionary's size and no longer needed.
  await folder.writeTensors(stateFile, {});
  return report;
}

async function fitOn(
  dictionary: SparseDictionary,
  rows: ActivationRows,
  context: OperationContext,
): Promise<ReconstructionMetrics> {
  const tally = new ReconstructionTally(dictionary.decoderBias.length);
  for (let start = 0; start < (rows.inputs.dims[0] ?? 0); start += ROWS_AT_ONCE) {
    const { inputs, targets } = part(rows, start, ROWS_AT_ONCE);
    const codes = await encode(dictionary, inputs, multiplyOn(context));
    tally.add(codes, decode(dictionary, codes, inputs), targets);
  }
  return tally.fit;
}

function part({ inputs, targets }: ActivationRows, start: number, count?: number): ActivationRows {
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
