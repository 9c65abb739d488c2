import { chunks } from "../../collections.ts";
import { TunesmithError } from "../../errors.ts";
import { Pcg64 } from "../../random.ts";
import type { Classifier } from "../classifier/classifier.ts";
import { fitClassifier } from "../classifier/fit-classifier.ts";
import { FitTimer } from "../fit-timer.ts";
import type { FitControls } from "../predictor.ts";
import { FieldChain, logAddExp, SCORES_PER_FIELD } from "./crf.ts";
import { batchOf, type ExampleSet, readExamples, type TaggedText, type TaggerRow } from "./examples.ts";
import { FEATURES } from "./features.ts";
import { Dropout } from "./layers.ts";
import { ARCHITECTURES, type Network, newNetwork, runNetwork } from "./networks.ts";
import { Optimizer } from "./optimizer.ts";
import { FieldPlan, sampleOf } from "./plan.ts";
import { finishWithPauses } from "./steps.ts";
import { embeddedText, Tagger } from "./tagger.ts";
import type { TaggedField } from "./values.ts";

/** The networks whose scores are averaged, in the order of training. Those for which no time is left are dropped. */
const ENSEMBLE: readonly Network["architecture"][] = ["linear", "lstm", "lstm", "lstm"];
const WORDS_PER_STEP = 100;

/** Fits a model that gives each row's target from its text. `canTag` says whether that is worth trying. */
export async function fitTagger(rows: readonly TaggerRow[], controls: FitControls): Promise<Tagger> {
  if (rows.length === 0) throw new TunesmithError("invalid_data", "A tagger needs at least one training row.");
  const timer = new FitTimer(controls);
  const plan = new FieldPlan([...sampleOf(rows, 3000, controls.seed)], 200_000);
  const template = await finishWithPauses(plan.template(), timer);

  const set = await readExamples(rows, plan.tagged, controls.seed, new FitTimer(controls, 0.15));
  const width = set.scaling.dims[1] ?? 0;
  const classifiers = await fitClassifiers(rows, plan, width, shareOf(controls, plan.tagged.length > 0 ? 0.4 : 1));
  const fields = plan.tagged.map(({ conversion, isList, isRequired }) => ({ conversion, isList, isRequired }));
  const networks = fields.length > 0 ? await fitNetworks(set, fields, shareOf(controls, 0.97)) : [];
  const { vocabulary, scaling } = set;
  return new Tagger({ template, fields, vocabulary, scaling, networks, classifiers });
}

/** Controls for a stage that may use a share of the time that is left now. */
function shareOf(controls: FitControls, share: number): FitControls {
  const left = controls.secondsLeft();
  const reserve = Number.isFinite(left) ? Math.max(0, left * (1 - share)) : 0;
  return { seed: controls.seed, signal: controls.signal, secondsLeft: () => controls.secondsLeft() - reserve };
}

async function fitClassifiers(
  rows: readonly TaggerRow[],
  { classified }: FieldPlan,
  width: number,
  controls: FitControls,
): Promise<Classifier[]> {
  const timer = new FitTimer(controls);
  const classifiers: Classifier[] = [];
  for (const [index, { multiLabel, labelsOf }] of classified.entries()) {
    const own = shareOf(controls, 1 / (classified.length - index));
    const labelled = [];
    for (const row of rows) {
      labelled.push({ ...embeddedText(row, width), labels: labelsOf(row.target) });
      if (timer.isOver) await timer.next();
    }
    classifiers.push(await fitClassifier(labelled, { multiLabel, balanced: false }, own));
  }
  return classifiers;
}

async function fitNetworks(set: ExampleSet, fields: readonly TaggedField[], controls: FitControls): Promise<Network[]> {
  const networks: Network[] = [];
  for (const [index, architecture] of ENSEMBLE.entries()) {
    const before = controls.secondsLeft();
    const seed = [controls.seed, index];
    const { network, trained } = await train(architecture, set, fields, seed, controls);
    if (index === 0 || trained) networks.push(network);
    if (controls.secondsLeft() <= 0.6 * (before - controls.secondsLeft())) break;
  }
  return networks;
}

/** A network that time stopped before it was half trained, or had read this many examples with spans, is dropped. */
const ENOUGH_TAGGED = 4000;

/** The learning rate falls to 0 as the planned words or the time run out, whichever comes first. */
async function train(
  architecture: Network["architecture"],
  { examples, vocabulary, scaling }: ExampleSet,
  fields: readonly TaggedField[],
  seed: readonly number[],
  controls: FitControls,
): Promise<{ network: Network; trained: boolean }> {
  const timer = new FitTimer(controls);
  const seconds = controls.secondsLeft();
  const { rates, epochs } = ARCHITECTURES[architecture];
  const sizes = {
    features: vocabulary.hashes.length,
    ownFeatures: vocabulary.ownCount,
    vectorWidth: scaling.dims[1] ?? 0,
    scores: SCORES_PER_FIELD * fields.length,
  };
  const network = newNetwork(architecture, sizes, seed);
  const optimizer = new Optimizer(rates);
  const dropout = new Dropout(seed);
  const random = new Pcg64(seed);
  const words = examples.reduce((sum, { features }) => sum + features.length / FEATURES, 0);
  const batchSize = Math.max(1, Math.min(Math.round((WORDS_PER_STEP * examples.length) / words), examples.length >> 4));
  const planned = words * epochs * Math.min(3, (1000 / examples.length) ** 0.35);
  let [read, tagged] = [0, 0];
  for (;;) {
    for (const batch of chunks(random.shuffle(examples), batchSize)) {
      // The first tenth of the time does not count, so that a slow start does not make the result depend on the clock.
      const ofTime = Number.isFinite(seconds) ? 1 - controls.secondsLeft() / (0.9 * seconds) : 0;
      const progress = seconds > 0 ? Math.max(read / planned, ofTime) : 1;
      if (progress >= 1) return { network, trained: read >= planned / 2 || tagged >= ENOUGH_TAGGED };
      const input = batchOf(batch, scaling);
      const pass = runNetwork(network, input, dropout);
      optimizer.beginStep(1 - progress);
      pass.learn(lossGradient(pass.scores, batch, fields), optimizer);
      read += input.features.length / FEATURES;
      tagged += batch.filter(({ spans }) => spans.some((ofField) => ofField?.length)).length;
      if (timer.isOver) await timer.next();
    }
  }
}

function lossGradient(
  scores: Float32Array,
  batch: readonly TaggedText[],
  fields: readonly TaggedField[],
): Float32Array {
  const width = SCORES_PER_FIELD * fields.length;
  const gradient = new Float32Array(scores.length);
  let start = 0;
  for (const example of batch) {
    const { features, spans, logWeights } = example;
    const end = start + (features.length / FEATURES) * width;
    for (const [field, { isList }] of fields.entries()) {
      const right = spans[field];
      if (!right) continue;
      const chain = new FieldChain(scores.subarray(start, end), width, SCORES_PER_FIELD * field, isList);
      let elsewhere = Number.NEGATIVE_INFINITY;
      if (right.length > 0) {
        for (const [other, weight] of logWeights?.[field]?.set(example, chain.logWeight(right)) ?? [])
          if (other !== example) elsewhere = logAddExp(elsewhere, weight);
      }
      chain.writeGradient(gradient.subarray(start, end), right, isList ? "all" : "any", elsewhere);
    }
    start = end;
  }
  return gradient;
}
