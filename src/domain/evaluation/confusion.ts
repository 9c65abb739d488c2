/** Where an eval's model goes wrong: by class, with what each class was taken for, or by field. */

import { z } from "zod";
import { getOrCreate } from "../collections.ts";
import { textOfCell } from "../data/datasets/row.ts";
import { TunesmithError } from "../errors.ts";
import { f1Of, MICRO_F1 } from "../scoring/matching/f1.ts";
import type { Score } from "../scoring/score.ts";
import { MAX_CLASS_LENGTH } from "../scoring/scorers/macro-f1.ts";
import { corpusMetricOf, needsTarget, optionsOf, type ScorerSpec, scorerName } from "../scoring/scorers/scorers.ts";
import { plainText } from "../scoring/scorers/text.ts";
import { addCounts, countsByKey, type KeyCounts, noCounts, toMatchCounts } from "../statistics/corpus.ts";
import { jsonIn, parseJson } from "../text/json.ts";
import { formatCount } from "../text/quantities.ts";
import { type EvalSample, targetsOf } from "./sample.ts";

const figures = {
  support: z.int().describe("How many times the targets have it"),
  predicted: z.int().describe("How many times the replies have it"),
  precision: z.number().describe("0 if it was never predicted"),
  recall: z.number(),
  f1: z.number(),
};

const classSchema = z.object({
  label: z.string(),
  ...figures,
  taken_for: z
    .array(z.object({ label: z.string().nullable().describe("Null for replies that are no class"), count: z.int() }))
    .describe("The replies to this class's rows, right ones included, the commonest first"),
});

export const confusionSchema = z.object({
  scorer: z.string(),
  n: z.int().describe("Samples with a target and a score. Each repeat counts"),
  classes: z.array(classSchema).describe("The targets' classes, by name. Empty for json and tool_calls"),
  fields: z
    .array(z.object({ field: z.string(), ...figures }))
    .describe("The targets' fields, by name. Empty except for json and tool_calls"),
  unexpected: z
    .object({ count: z.int(), commonest: z.array(z.object({ text: z.string(), count: z.int() })) })
    .describe("The replies that are no class, or the fields that no target has"),
});
export type Confusion = z.infer<typeof confusionSchema>;

type ConfusionCounts = Omit<Confusion, "scorer">;
type ScoredSamples = () => AsyncIterable<readonly [EvalSample, Score]>;

/** The most classes or fields in a report, and the most distinct unexpected texts that are counted one by one. */
const MAX_NAMES = 10_000;
const UNEXPECTED_SHOWN = 20;

/** The scorer to report on when none is named: the first that counts classes or fields, or else the first of all. */
export function confusionScorer(scorers: readonly ScorerSpec[]): ScorerSpec {
  const counting = scorers.find((scorer) => countsFields(scorer) || optionsOf(scorer).type === "macro_f1");
  return counting ?? (scorers[0] as ScorerSpec);
}

/** Reads the samples twice, first for the names that the targets have, so that other replies need not be kept. */
export async function confusionOf(samples: () => AsyncIterable<EvalSample>, scorer: ScorerSpec): Promise<Confusion> {
  const name = scorerName(scorer);
  async function* scored(): ReturnType<ScoredSamples> {
    for await (const sample of samples()) {
      const score = sample.scores[name];
      if (score && score.value !== null) yield [sample, score];
    }
  }
  if (!countsFields(scorer)) return { scorer: name, ...(await byClass(scored, scorer)) };
  const fields = await byField(scored);
  const areLabelLists = fields.fields.length === 1 && fields.fields[0]?.field === "[]";
  return { scorer: name, ...(areLabelLists ? await byField(withLabelsAsFields(scored)) : fields) };
}

/** Where each target is a plain list, such as a row's labels, its items say more than the one field that they share. */
function withLabelsAsFields(scored: ScoredSamples): ScoredSamples {
  const labelsOf = (text: string): Set<string> => new Set([parseJson(jsonIn(text) ?? "") ?? []].flat().map(textOfCell));
  return async function* () {
    for await (const [sample, score] of scored()) {
      const [given, wanted] = [labelsOf(sample.output ?? ""), labelsOf(targetsOf(sample)[0] ?? "")];
      const counts = Array.from(new Set([...wanted, ...given]), (label): [string, KeyCounts] => {
        const [isGiven, isWanted] = [Number(given.has(label)), Number(wanted.has(label))];
        return [label.slice(0, MAX_CLASS_LENGTH), { matched: isGiven * isWanted, given: isGiven, wanted: isWanted }];
      });
      yield [sample, { ...score, counts: toMatchCounts(new Map(counts)) }];
    }
  };
}

function countsFields(scorer: ScorerSpec): boolean {
  return corpusMetricOf(scorer) === MICRO_F1;
}

async function byField(scored: ScoredSamples): Promise<ConfusionCounts> {
  const fields = new Map<string, KeyCounts>();
  for await (const [, { counts }] of scored()) {
    for (const [field, { wanted }] of counts ? countsByKey(counts) : []) {
      if (wanted > 0) getOrCreate(fields, field, noCounts);
    }
    if (fields.size > MAX_NAMES) throw tooVaried(`have over ${formatCount(MAX_NAMES)} different fields`);
  }
  const unexpected = new UnexpectedTexts();
  let n = 0;
  for await (const [, { counts }] of scored()) {
    n++;
    for (const [field, each] of counts ? countsByKey(counts) : []) {
      const total = fields.get(field);
      if (total) addCounts(total, each);
      else unexpected.add(field, each.given);
    }
  }
  const rows = Array.from(fields, ([field, counts]) => ({ field, ...figuresOf(counts) }));
  return { n, classes: [], fields: rows.sort((a, b) => BY_NAME(a.field, b.field)), unexpected: unexpected.summary() };
}

interface ClassTotals {
  /** The class as a target first wrote it. */
  readonly label: string;
  readonly counts: KeyCounts;
  readonly takenFor: Map<string | null, number>;
}

async function byClass(scored: ScoredSamples, scorer: ScorerSpec): Promise<ConfusionCounts> {
  const options = optionsOf(scorer);
  const fold = (text: string): string => plainText(text, "case_sensitive" in options && options.case_sensitive);
  const comparesWithTarget = needsTarget(scorer);
  /** Of several targets, the one that the reply gave is the row's class, or else the first. */
  async function* answers(): AsyncGenerator<{ target: string; reply: string }> {
    for await (const [sample, { value, extracted }] of scored()) {
      const reply = extracted ?? sample.output ?? "";
      const targets = targetsOf(sample).filter((each) => each.trim() !== "");
      const target = targets.find((each) => fold(each) === fold(reply)) ?? targets[0];
      // A scorer may accept a reply that is written differently from its target.
      if (target !== undefined) yield { target, reply: comparesWithTarget && value === 1 ? target : reply };
    }
  }

  const classes = new Map<string, ClassTotals>();
  for await (const { target } of answers()) {
    const label = target.trim();
    if (label.length > MAX_CLASS_LENGTH) throw tooVaried(`include a text of over ${MAX_CLASS_LENGTH} characters`);
    getOrCreate(classes, fold(target), () => ({ label, counts: noCounts(), takenFor: new Map() }));
    if (classes.size > MAX_NAMES) throw tooVaried(`have over ${formatCount(MAX_NAMES)} different values`);
  }
  const unexpected = new UnexpectedTexts();
  let n = 0;
  for await (const { target, reply } of answers()) {
    const [wanted, given] = [classes.get(fold(target)), classes.get(fold(reply))];
    // A run in progress may have saved a new class since the first reading.
    if (!wanted) continue;
    n++;
    wanted.counts.wanted++;
    if (given === wanted) wanted.counts.matched++;
    if (given) given.counts.given++;
    else unexpected.add(fold(reply), 1);
    const label = given?.label ?? null;
    wanted.takenFor.set(label, (wanted.takenFor.get(label) ?? 0) + 1);
  }
  const rows = Array.from(classes.values(), ({ label, counts, takenFor }) => ({
    label,
    ...figuresOf(counts),
    taken_for: commonestFirst(takenFor).map(([other, count]) => ({ label: other, count })),
  }));
  return { n, classes: rows.sort((a, b) => BY_NAME(a.label, b.label)), fields: [], unexpected: unexpected.summary() };
}

/** Counts texts in bounded memory. Every text is in the total, but only the first `MAX_NAMES` can be named. */
class UnexpectedTexts {
  private readonly counts = new Map<string, number>();
  private total = 0;

  add(text: string, count: number): void {
    this.total += count;
    // The characters are copied, because a slice would keep the whole text in memory.
    const start = [...text.slice(0, MAX_CLASS_LENGTH)].join("");
    const before = this.counts.get(start);
    if (before !== undefined || this.counts.size < MAX_NAMES) this.counts.set(start, (before ?? 0) + count);
  }

  summary(): Confusion["unexpected"] {
    const commonest = commonestFirst(this.counts).slice(0, UNEXPECTED_SHOWN);
    return { count: this.total, commonest: commonest.map(([text, count]) => ({ text, count })) };
  }
}

const BY_NAME = new Intl.Collator("en", { numeric: true }).compare;

function commonestFirst<Key>(counts: ReadonlyMap<Key, number>): [Key, number][] {
  return [...counts].sort(([, a], [, b]) => b - a);
}

function figuresOf(counts: KeyCounts): Omit<Confusion["fields"][number], "field"> {
  const { matched, given, wanted } = counts;
  const [precision, recall] = [given && matched / given, wanted && matched / wanted];
  return { support: wanted, predicted: given, precision, recall, f1: f1Of(counts) };
}

function tooVaried(fault: string): TunesmithError {
  const advice = "Confusions are for classes and JSON fields. List the wrong samples instead.";
  return new TunesmithError("invalid_request", `The run's targets ${fault}. ${advice}`);
}
