import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { range } from "../../../src/domain/collections.ts";
import { compareScores, meanScore, summariseScores } from "../../../src/domain/evaluation/score-summaries.ts";
import { Pcg64 } from "../../../src/domain/random.ts";
import { score } from "../../support/score.ts";
import { publicData } from "../support/public-data.ts";

const SUMMARIES = 1000;
const COMPARISONS = 300;

/**
 * Draws evals of `n` rows from a population, of which each member has a weaker and a stronger model's score. A row is
 * drawn up to `copies` times, as one group. Swapping the models at random in each row gives two equal models.
 */
async function expectCoverage(name, scorer, population, n, copies = 1) {
  const random = new Pcg64(n);
  const [weaker, stronger] = [0, 1].map((model) =>
    meanScore(
      scorer,
      population.map((pair) => pair[model]),
    ),
  );
  const draw = (shuffle = (pair) => pair) => {
    const rows = range(n).flatMap((group) => {
      const pair = shuffle(population[random.upTo(population.length - 1)]);
      return range(1 + random.upTo(copies - 1)).map(() => [...pair, group]);
    });
    return [0, 1, 2].map((column) => rows.map((row) => row[column]));
  };
  const share = async (trials, holds) => {
    let count = 0;
    for (let trial = 0; trial < trials; trial++) count += Number(await holds());
    return count / trials;
  };
  const covers = ({ ci95: [low, high] }, truth) => low <= truth && truth <= high;
  const found = {
    score: await share(SUMMARIES, async () => {
      const [, scores, groups] = draw();
      return covers(await summariseScores(scorer, scores, groups), stronger);
    }),
    difference: await share(COMPARISONS, async () => covers(await compareScores(scorer, ...draw()), stronger - weaker)),
    falseAlarms: await share(COMPARISONS, async () => {
      const equal = draw((pair) => random.shuffle(pair));
      return (await compareScores(scorer, ...equal)).p_value < 0.05;
    }),
  };
  console.log(`${name}, ${n} rows: ${JSON.stringify(found)}`);
  // On few rows with skewed scores the interval is a little narrow, as Student's is for a mean.
  expect(found.score).toBeGreaterThan(n <= 30 ? 0.9 : 0.92);
  expect(found.difference).toBeGreaterThan(0.91);
  expect(found.falseAlarms).toBeLessThan(0.08);
}

/** Two classifiers' scores. Classes differ in difficulty, and a mistake names the next class or any row's class. */
async function classified(shares, recall) {
  const random = new Pcg64(1);
  const total = shares.reduce((a, b) => a + b);
  const labels = shares.flatMap((share, label) => Array(Math.ceil((50_000 * share) / total)).fill(label));
  const population = [];
  for (const label of labels) {
    const luck = random.random();
    const reply = (skill) => {
      if ((random.upTo(3) ? luck : random.random()) < skill * recall(label)) return label;
      return random.upTo(1) ? (label + 1) % shares.length : labels[random.upTo(labels.length - 1)];
    };
    population.push(await Promise.all([0.88, 1].map((skill) => score("macro_f1", `${reply(skill)}`, `${label}`))));
  }
  return population;
}

const varied = (label) => 0.65 + 0.034 * ((label * 7) % 11);

it.for([
  ["3 classes", [5, 3, 2], varied, 30],
  ["77 classes", Array(77).fill(1), varied, 150],
  ["77 classes", Array(77).fill(1), varied, 400],
  ["300 classes", Array(300).fill(1), varied, 1000],
  ["50 classes with a long tail", range(50).map((label) => 1 / (label + 1)), (label) => 0.95 - label / 125, 500],
  ["99:1 classes", [99, 1], (label) => [0.995, 0.6][label], 500],
])("macro F1 of %s", async ([name, shares, recall, n]) => {
  await expectCoverage(`macro F1 of ${name}`, "macro_f1", await classified(shares, recall), n);
});

it.for(["macro_f1", "exact"])("%s where questions are repeated", async (scorer) => {
  await expectCoverage(`${scorer} in groups`, scorer, await classified([4, 3, 2, 1], varied), 100, 6);
});

it.for([30, 200])("micro F1 of %i rows with few fields", async (n) => {
  const random = new Pcg64(2);
  const population = [];
  for (let row = 0; row < 10_000; row++) {
    const fields = range([0, 0, 1, 1, 2, 5][random.upTo(5)]);
    const written = (skill) => JSON.stringify({ ...fields.map((field) => (random.random() < skill ? field : -1)) });
    const reply = (skill) => (random.upTo(30) ? written(skill) : "Sorry.");
    population.push(await Promise.all([0.8, 0.9].map((skill) => score("json", reply(skill), written(1)))));
  }
  await expectCoverage("json", "json", population, n);
});

it.for([
  ["bleu", 30],
  ["bleu", 200],
  ["chrf", 30],
  ["chrf", 200],
])("%s of %i of NL2Bash's commands, answered with their neighbours", async ([scorer, n], context) => {
  const commands = readFileSync(publicData("nl2bash/all.cm")(context), "utf8").split("\n");
  const population = [];
  for (let row = 0; row < 6000; row++) {
    population.push(await Promise.all([3, 1].map((gap) => score(scorer, commands[row + gap], commands[row]))));
  }
  await expectCoverage(scorer, scorer, population, n);
});
