import type { Message } from "../../chat/message.ts";
import { stripThinking } from "../../chat/think-tags.ts";
import { sum } from "../../statistics/moments.ts";
import { parseJson } from "../../text/json.ts";
import { keySuffix, normalizeGradedText, singleGradePrompt } from "./judge-prompt.ts";
import { criteriaOf, gradeRange, type Rubric } from "./rubric-options.ts";

/** The result of one call to the judge, as stored in a score's details. */
export interface JudgeVerdict {
  /** The weighted mean of the criteria's grades, which are in `marks`. Null if any grade could not be parsed. */
  readonly score: number | null;
  readonly marks: Readonly<Record<string, number>>;
  /** The judge's explanation, or the reason why there is no score. */
  readonly reason: string | undefined;
  readonly text: string;
}

const NUMBER = String.raw`-?(?:\d+(?:\.\d+)?|\.\d+)`;
const NUMERIC_GRADE = new RegExp(`^(${NUMBER})(?: ?\\(?(?:/|out of) ?(${NUMBER}))?$`);
/** The longest grade to match. The limit keeps regex matching fast on any text. */
const MAX_GRADE_LENGTH = 200;

type GradeSyntax = "xml" | "json" | "line";

/** For each syntax, a regex for a grade with the given key, and a regex for graded text that imitates such a grade. */
const GRADE_PATTERNS: Record<GradeSyntax, (key: string) => { mark: string; lookalike: string }> = {
  xml: (key) => ({ mark: `<${key}>([^<]{0,${MAX_GRADE_LENGTH}})</${key}>`, lookalike: `${key} ?>` }),
  json: (key) => ({
    mark: String.raw`"${key}"\s{0,8}:\s{0,8}(?:"([^"]{0,${MAX_GRADE_LENGTH}})"|([^,}\n]{1,${MAX_GRADE_LENGTH}}))`,
    lookalike: `${key}["'] ?:`,
  }),
  line: (key) => ({
    mark: String.raw`(?<![\w-])${key}[*_ ]{0,4}:[*_\s]{0,8}(?=([^\n]{1,${MAX_GRADE_LENGTH}}))`,
    lookalike: `${key}[_"' ]{0,4}[:>]`,
  }),
};
/** A grade that directly follows a word is part of a sentence, as in "a perfect reply would get score: 5". */
const IN_SENTENCE = /(?<!\b(?:final|overall|total|my))(?<=\p{L}) [ *_"'`]*$/iu;
/** A tag that follows a word, a comma or a colon is part of a sentence, as in "For example, <score>5</score>". */
const TAG_IN_SENTENCE = /\p{L}(?: |[,:]\s*)[ *_"'`{]*$/u;
/** Matches the prompt's placeholder for a grade, which some judges copy before they give the real grade. */
const PLACEHOLDER = /^(?:a number from|one of) /;
const BEFORE_REMARK = /[.,;:!][*_]* | [-–] | ?—| \(| (?=because )/;
/** Matches a remark that makes a grade conditional, or that has a number which may be another grade or scale. */
const QUALIFIES = /^\W*(?:\d|(?:if|or|would)\b)|\b(?:or|to|maybe|perhaps|possibly|out of|scale of) \d|\d(?!\d| \p{L})/u;

interface GradeMatch {
  readonly text: string;
  /** The grade's numeric value, or undefined if the text is not an allowed grade. */
  readonly value: number | undefined;
  /** Whether the grade is on a plain line such as "Score: 4", and not in a tag or a JSON field. */
  readonly isPlainLine: boolean;
  readonly inSentence: boolean;
}

/** Parses a judge's reply. Any pass or fail flag in the reply is ignored, because the rubric's threshold decides. */
export function readVerdict(
  rubric: Rubric,
  reply: { text: string; truncated: boolean },
  gradedText: string,
): JudgeVerdict {
  const { text } = reply;
  const unread = (reason: string): JudgeVerdict => ({ score: null, marks: {}, reason, text });
  if (reply.truncated) return unread("The judge's verdict was cut off. Raise the scorer's generation.max_tokens.");

  const verdict = stripThinking(text);
  const suffix = keySuffix(rubric, gradedText);
  const graded = normalizeGradedText(gradedText);
  const marks: Record<string, number> = {};
  for (const { name } of criteriaOf(rubric)) {
    const mark = chooseGrade(rubric, findGrades(rubric, verdict, searchOrder(rubric, name, suffix), graded));
    if (typeof mark === "string") return unread(`The judge's ${name}${suffix} ${mark}.`);
    marks[name] = mark;
  }
  return { score: weightedGrade(rubric, marks), marks, reason: reasonIn(verdict), text };
}

/** The keys and syntaxes to search for a grade, in order: the requested format first, then common deviations. */
function searchOrder(rubric: Rubric, name: string, suffix: string): (readonly [key: string, form: GradeSyntax])[] {
  const forms: GradeSyntax[] = rubric.format === "json" ? ["json", "xml"] : ["xml", "json"];
  const keys = [name, ...(criteriaOf(rubric).length === 1 ? ["score", "grade"] : [])];
  return [
    ...(suffix ? [...forms, "line" as const].map((form) => [`${name}${suffix}`, form] as const) : []),
    ...keys.flatMap((key) => forms.map((form) => [key, form] as const)),
    ...keys.map((key) => [key, "line"] as const),
  ];
}

/** Returns the grades under the first key and syntax that has any. Those that the graded text imitates are skipped. */
function findGrades(
  rubric: Rubric,
  verdict: string,
  places: ReturnType<typeof searchOrder>,
  graded: string,
): GradeMatch[] {
  const gradesAt = (key: string, form: GradeSyntax): GradeMatch[] => {
    const { mark, lookalike } = GRADE_PATTERNS[form](key);
    if (new RegExp(lookalike, "i").test(graded)) return [];
    const isPlainLine = form === "line";
    return Array.from(verdict.matchAll(new RegExp(mark, "gi")), (match) => {
      const text = stripDecoration(match.slice(1).join(""));
      // On the line below "Score:", text such as "1. It is clear" starts a list and is not a grade.
      const mayHaveRemark = !(isPlainLine && match[0].includes("\n"));
      const before = verdict.slice(Math.max(0, match.index - 20), match.index);
      return {
        text,
        value: gradeValue(rubric, text) ?? (mayHaveRemark ? valueBeforeRemark(rubric, text) : undefined),
        isPlainLine,
        inSentence: (isPlainLine ? IN_SENTENCE : TAG_IN_SENTENCE).test(before),
      };
    });
  };
  for (const [key, form] of places) {
    const written = gradesAt(key, form);
    if (written.length === 0) continue;
    if (form === "line" || written.some(({ inSentence }) => !inSentence)) return written;
    // A tag inside a sentence may be an example, so it must agree with any plain line that gives the grade.
    return [...gradesAt(key, "line").filter(({ inSentence }) => !inSentence), ...written];
  }
  return [];
}

/** Returns the grade's value, or what is wrong. Conflicting grades are rejected, as either could be an example. */
function chooseGrade(rubric: Rubric, written: readonly GradeMatch[]): number | string {
  const last = written.findLast(({ isPlainLine, inSentence }) => !(isPlainLine && inSentence));
  if (!last) return "is missing";
  if (last.value === undefined) return `"${last.text}" is not ${describeAllowedGrades(rubric)}`;
  const isGrade = ({ text, value, isPlainLine }: GradeMatch): boolean =>
    isPlainLine ? value !== undefined || /^-?\d/.test(text) : !PLACEHOLDER.test(text);
  const rival = written.find((other) => isGrade(other) && other.value !== last.value);
  return rival ? `is given as both "${last.text}" and "${rival.text}"` : last.value;
}

/** The value of a grade that is followed by a remark, as in "4 - good but short". */
function valueBeforeRemark(rubric: Rubric, text: string): number | undefined {
  const gap = BEFORE_REMARK.exec(text);
  if (!gap) return undefined;
  const [mark, remark] = [stripDecoration(text.slice(0, gap.index)), text.slice(gap.index + gap[0].length)];
  const words = ` ${remark.replace(/[^\p{L}\d]+/gu, " ")} `;
  const namesAnother = Object.keys(rubric.grades ?? {})
    .map(stripDecoration)
    .some((grade) => grade !== mark && words.includes(` ${grade} `));
  return namesAnother || QUALIFIES.test(remark) ? undefined : gradeValue(rubric, mark);
}

/** Removes the emphasis, brackets and full stop that models put around a grade. */
function stripDecoration(mark: string): string {
  return mark
    .replace(/^[\s*_`"'([]+|[\s*_`"')\].!]+$/g, "")
    .replace(/\s+/g, " ")
    .toLowerCase();
}

function gradeValue(rubric: Rubric, mark: string): number | undefined {
  if (rubric.grades) return Object.entries(rubric.grades).find(([grade]) => stripDecoration(grade) === mark)?.[1];
  const [worst, best] = gradeRange(rubric);
  const [, given, outOf = best] = NUMERIC_GRADE.exec(mark) ?? [];
  const value = Number(given);
  return value >= worst && value <= best && Number(outOf) === best ? value : undefined;
}

function describeAllowedGrades(rubric: Rubric): string {
  return rubric.grades
    ? `one of ${Object.keys(rubric.grades).join(", ")}`
    : `a number from ${gradeRange(rubric).join(" to ")}`;
}

function reasonIn(verdict: string): string | undefined {
  const tagged = /<(analysis|reason)>((?:(?!<\1>).)*?)<\/\1>/is.exec(verdict)?.[2];
  const quoted = /"(?:analysis|reason)"\s*:\s*("(?:[^"\\]|\\.)*")/is.exec(verdict)?.[1];
  if (tagged !== undefined || quoted === undefined) return tagged?.trim();
  return String(parseJson(quoted) ?? quoted.slice(1, -1));
}

function weightedGrade(rubric: Rubric, marks: JudgeVerdict["marks"]): number {
  const criteria = criteriaOf(rubric);
  return (
    sum(criteria.map(({ name, weight }) => weight * (marks[name] ?? 0))) / sum(criteria.map(({ weight }) => weight))
  );
}

/** Returns the judge's log-probability for each token of a reply, including the stop token. */
type ReplyLogprobs = (messages: readonly Message[], reply: string) => Promise<readonly number[]>;

/**
 * Computes a verdict without generating text. Each grade is the mean of the allowed grades, weighted by the judge's
 * probability of replying with each one. This works even for a model that is too small to follow an output format.
 */
export async function verdictFromLogprobs(
  rubric: Rubric,
  gradedText: string,
  logprobsOf: ReplyLogprobs,
): Promise<JudgeVerdict> {
  const allowed = allowedGrades(rubric);
  const marks: Record<string, number> = {};
  const reasons: string[] = [];
  for (const { name } of criteriaOf(rubric)) {
    const messages = singleGradePrompt(rubric, gradedText, name);
    const totals = await Promise.all(allowed.map(async ([mark]) => sum(await logprobsOf(messages, mark))));
    const likeliest = Math.max(...totals);
    if (!Number.isFinite(likeliest)) {
      return { score: null, marks: {}, reason: `The judge gives no ${name} a finite log-probability.`, text: "" };
    }
    const odds = totals.map((each) => Math.exp(each - likeliest));
    const shares = odds.map((each) => each / sum(odds));
    marks[name] = sum(allowed.map(([, value], i) => value * (shares[i] ?? 0)));
    reasons.push(`${name}: ${allowed.map(([text], i) => `${text} ${Math.round(100 * (shares[i] ?? 0))}%`).join(", ")}`);
  }
  return { score: weightedGrade(rubric, marks), marks, reason: reasons.join("; "), text: "" };
}

function allowedGrades(rubric: Rubric): [text: string, value: number][] {
  if (rubric.grades) return Object.entries(rubric.grades);
  const [worst, best] = gradeRange(rubric);
  return Array.from({ length: best - worst + 1 }, (_, i) => [String(worst + i), worst + i]);
}
