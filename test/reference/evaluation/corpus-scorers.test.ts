import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { parse } from "csv-parse/sync";
import { expect, it } from "vitest";
import { groupBy, range } from "../../../src/domain/collections.ts";
import { confusionOf } from "../../../src/domain/evaluation/confusion.ts";
import { meanScore } from "../../../src/domain/evaluation/score-summaries.ts";
import { Pcg64 } from "../../../src/domain/random.ts";
import { score } from "../../support/score.ts";
import { publicData } from "../support/public-data.ts";
import { pythonEnv } from "../support/python.ts";

const TOLERANCE = 1e-9;
const SCORERS = { bleu: "bleu", bleu_char: { type: "bleu", tokenize: "char" }, chrf: "chrf", rouge_l: "rouge_l" };

async function peers(job) {
  const python = await pythonEnv("text-metrics", ["sacrebleu==2.6.0", "rouge-score==0.1.2", "scikit-learn"]);
  return python.run(join(import.meta.dirname, "text_metrics.py"), job);
}

/** Each row is a reply and its references. ROUGE-L is compared only on rows whose references are mostly in ASCII letters. */
async function expectPeersScores(texts) {
  const theirs = await peers({ texts });
  const hasOtherLetters = ([, targets]) =>
    targets.join("").replace(/[\P{L}A-Za-z]/gu, "").length > targets.join("").replace(/[^A-Za-z]/g, "").length;
  for (const [name, spec] of Object.entries(SCORERS)) {
    const ours = [];
    for (const [reply, targets] of texts) ours.push(await score(spec, reply, targets));
    const compared = range(texts.length).filter((row) => name !== "rouge_l" || !hasOtherLetters(texts[row]));
    const differing = compared.filter((row) => !(Math.abs(ours[row].value - theirs[name].rows[row]) < TOLERANCE));
    expect(
      differing.map((row) => texts[row]),
      name,
    ).toEqual([]);
    const gap = Math.abs(meanScore(spec, ours) - theirs[name].corpus);
    console.log(`${name}: ${compared.length} of ${texts.length} rows compared; the corpus scores differ by ${gap}`);
    if (compared.length === texts.length) expect(gap, name).toBeLessThan(TOLERANCE);
  }
}

const lines = (file) => readFileSync(file, "utf8").trimEnd().split("\n");
const table = (file) => parse(readFileSync(file), { columns: true, bom: true });

it("matches on NL2Bash's commands, with each description's commands as references", async (context) => {
  const [asked, commands] = ["nl", "cm"].map((ending) => lines(publicData(`nl2bash/all.${ending}`)(context)));
  const groups = [...groupBy(range(asked.length), (row) => asked[row]).values()].slice(0, 4000);
  await expectPeersScores(
    groups.map((rows, i) => [i % 50 ? commands[rows[0] + 1] : "", rows.map((row) => commands[row])]),
  );
});

it("matches on models' solutions to GSM8K", async (context) => {
  const rows = lines(publicData("gsm8k/example_model_solutions.jsonl")(context)).map((line) => JSON.parse(line));
  await expectPeersScores(rows.slice(0, 400).map((row) => [row["175b_verification"].solution, [row.ground_truth]]));
});

it("matches on TruthfulQA's wrong answers, against all the right ones", async (context) => {
  const answers = (cell) => cell.split(";").filter((answer) => answer.trim());
  const rows = table(publicData("truthfulqa/TruthfulQA.csv")(context));
  await expectPeersScores(rows.map((row) => [answers(row["Incorrect Answers"])[0], answers(row["Correct Answers"])]));
});

const PUNCTUATION = [
  ..."a b The cat 1 23 4.5 6,7 . , .. - -- ' \" $ \\ / _ ( ] &amp; &amp;lt; &quot; <skipped> — “ … ½ 🙂 ❤".split(" "),
  ...[" ", " ", " ", " ", " ", "\n", "-\n", "\t", "\r\n", "\u00a0", "\u3000", "\u0085", "\u001c", "\ufeff", "\u200b"],
];
const LANGUAGES = [..."кошка Сидит 猫 坐在 。 ねこ แมว قطة बिल्ली café e\u0301 İ 𠮷 ٣".split(" "), ...PUNCTUATION];

it.for([
  ["punctuation and spaces", PUNCTUATION, 3000, 30],
  ["many scripts", LANGUAGES, 3000, 30],
  ["a corpus too short for 4-grams", ["a ", "b ", "c"], 20, 3],
  ["a corpus with no 4-gram in common", PUNCTUATION, 3, 6],
  ["long texts, which are scored in another process", PUNCTUATION, 3, 6000],
])("matches on generated text: %s", async ([, pieces, count, longest]) => {
  const random = new Pcg64(count);
  const piece = () => pieces[random.upTo(pieces.length - 1)];
  const texts = range(count).map(() => {
    const base = range(random.upTo(longest)).map(piece);
    const edited = () => base.map((each) => [each, each, each, "", piece()][random.upTo(4)]).join("");
    return [edited(), range(1 + random.upTo(2)).map(() => `a${edited()}`)];
  });
  await expectPeersScores(texts);
});

it("gives scikit-learn's class metrics on BANKING77's labels, with some replies that are no class", async (context) => {
  const random = new Pcg64(0);
  const labels = table(publicData("banking77/train.csv")(context)).map(({ category }) => category);
  const rows = labels.map((label, row) => {
    const other = labels[(row + random.upTo(400)) % labels.length];
    const reply = [label, label, label, other, other, `Not sure ${row}`, ""][random.upTo(6)];
    return [reply === labels[0] ? "never the first class" : reply, label];
  });
  const theirs = await peers({ classes: rows });
  const scores = await Promise.all(rows.map(([reply, label]) => score("macro_f1", reply, label)));
  expect(meanScore("macro_f1", scores)).toBeCloseTo(theirs.macro_f1, 9);

  const samples = rows.map(([output, target], row) => ({ output, target, scores: { macro_f1: scores[row] } }));
  const { classes } = await confusionOf(() => Readable.from(samples), "macro_f1");
  const ours = theirs.labels.map((label) => classes.find((each) => each.label === label));
  expect(classes).toHaveLength(77);
  expect(["precision", "recall", "f1", "support"].map((figure) => ours.map((each) => each[figure]))).toEqual(
    theirs.figures.map((values) => values.map((value) => expect.closeTo(value, 9))),
  );
  const countOf = ({ taken_for }, label) => taken_for.find((each) => each.label === label)?.count ?? 0;
  expect(ours.map((each) => theirs.labels.map((label) => countOf(each, label)))).toEqual(theirs.matrix);
});
