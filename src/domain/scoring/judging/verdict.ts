import { stripThinking } from "../../chat/think-tags.ts";
import { keySuffix, normalizeGradedText } from "./judge-prompt.ts";
import { criteriaOf, gradeRange, type Rubric } from "./rubric-options.ts";

/** One call to the judge, as it is kept in a score's details. */
export interface Judgment {
  /** The weighted mean of the marks. Null if any could not be read. */
  readonly score: number | null;
  readonly marks: Readonly<Record<string, number>>;
  /** The judge's own, or why there is no score. */
  readonly reason: string | undefined;
  readonly text: string;
}

const NUMBER = String.raw`-?(?:\d+(?:\.\d+)?|\.\d+)`;
const NUMERIC_GRADE = new RegExp(`^(${NUMBER})(?: ?\\(?(?:/|out of) ?(${NUMBER}))?$`);
/** Bounds every search, so that no text can make reading slow. */
const MAX_GRADE_LENGTH = 200;

type GradeSyntax = "xml" | "json" | "line";

/** For a key, the pattern of a mark in each form, and the pattern of graded text that could be quoted as one. */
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
/** A word just before a mark makes it part of a sentence, as in "a perfect reply would get score: 5". */
const IN_SENTENCE = /(?<!\b(?:final|overall|total|my))(?<=\p{L}) [ *_"'`]*$/iu;
/** So do a comma and a colon before a tag, as in "For example, <score>5</score>". */
const TAG_IN_SENTENCE = /\p{L}(?: |[,:]\s*)[ *_"'`{]*$/u;
/** What the prompt puts where the mark should go. Some judges copy it before they fill it in. */
const PLACEHOLDER = /^(?:a number from|one of) /;
const BEFORE_REMARK = /[.,;:!][*_]* | [-–] | ?—| \(| (?=because )/;
/** A remark that makes the mark conditional, or holds a number that may be another mark or another scale. */
const QUALIFIES = /^\W*(?:\d|(?:if|or|would)\b)|\b(?:or|to|maybe|perhaps|possibly|out of|scale of) \d|\d(?!\d| \p{L})/u;

interface GradeMatch {
  readonly text: string;
  /** Undefined if the text is no allowed mark. */
  readonly worth: number | undefined;
  /** On a line such as "Score: 4", and not in a tag or a field. */
  readonly loose: boolean;
  readonly inSentence: boolean;
}

/** A pass flag is never read: the threshold decides. */
export function readVerdict(rubric: Rubric, reply: { text: string; truncated: boolean }, material: string): Judgment {
  const { text } = reply;
  const unread = (reason: string): Judgment => ({ score: null, marks: {}, reason, text });
  if (reply.truncated) return unread("The judge's verdict was cut off. Raise the scorer's generation.max_tokens.");

  const verdict = stripThinking(text);
  const wanted = criteriaOf(rubric);
  const suffix = keySuffix(rubric, material);
  const graded = normalizeGradedText(material);
  const marks: Record<string, number> = {};
  let sum = 0;
  let weights = 0;
  for (const { name, weight } of wanted) {
    const mark = chooseGrade(rubric, findGrades(rubric, verdict, searchOrder(rubric, name, suffix), graded));
    if (typeof mark === "string") return unread(`The judge's ${name}${suffix} ${mark}.`);
    marks[name] = mark;
    sum += weight * mark;
    weights += weight;
  }
  return { score: sum / weights, marks, reason: reasonIn(verdict), text };
}

/** Where a mark is looked for, in order: as it was asked for, then in the ways that judges stray from that. */
function searchOrder(rubric: Rubric, name: string, suffix: string): (readonly [key: string, form: GradeSyntax])[] {
  const forms: GradeSyntax[] = rubric.format === "json" ? ["json", "xml"] : ["xml", "json"];
  const keys = [name, ...(criteriaOf(rubric).length === 1 ? ["score", "grade"] : [])];
  return [
    ...(suffix ? [...forms, "line" as const].map((form) => [`${name}${suffix}`, form] as const) : []),
    ...keys.flatMap((key) => forms.map((form) => [key, form] as const)),
    ...keys.map((key) => [key, "line"] as const),
  ];
}

/** The marks in the first place that has any, of those that the graded text cannot imitate. */
function findGrades(
  rubric: Rubric,
  verdict: string,
  places: ReturnType<typeof searchOrder>,
  graded: string,
): GradeMatch[] {
  const marksAt = (key: string, form: GradeSyntax): GradeMatch[] => {
    const { mark, lookalike } = GRADE_PATTERNS[form](key);
    if (new RegExp(lookalike, "i").test(graded)) return [];
    const loose = form === "line";
    return Array.from(verdict.matchAll(new RegExp(mark, "gi")), (match) => {
      const text = stripDecoration(match.slice(1).join(""));
      // On the line below "Score:", "1. It is clear" opens a list.
      const mayHaveRemark = !(loose && match[0].includes("\n"));
      const before = verdict.slice(Math.max(0, match.index - 20), match.index);
      return {
        text,
        worth: gradeValue(rubric, text) ?? (mayHaveRemark ? valueBeforeRemark(rubric, text) : undefined),
        loose,
        inSentence: (loose ? IN_SENTENCE : TAG_IN_SENTENCE).test(before),
      };
    });
  };
  for (const [key, form] of places) {
    const written = marksAt(key, form);
    if (written.length === 0) continue;
    if (form === "line" || written.some(({ inSentence }) => !inSentence)) return written;
    // Tags that are only mentioned may be examples, so they must agree with a line that gives the mark.
    return [...marksAt(key, "line").filter(({ inSentence }) => !inSentence), ...written];
  }
  return [];
}

/** The mark's worth, or what is wrong with it. Of marks that disagree, nothing tells the verdict from an example. */
function chooseGrade(rubric: Rubric, written: readonly GradeMatch[]): number | string {
  const last = written.findLast(({ loose, inSentence }) => !(loose && inSentence));
  if (!last) return "is missing";
  if (last.worth === undefined) return `"${last.text}" is not ${describeAllowedGrades(rubric)}`;
  const isMark = ({ text, worth, loose }: GradeMatch): boolean =>
    loose ? worth !== undefined || /^-?\d/.test(text) : !PLACEHOLDER.test(text);
  const rival = written.find((other) => isMark(other) && other.worth !== last.worth);
  return rival ? `is given as both "${last.text}" and "${rival.text}"` : last.worth;
}

/** As in "4 - good but short". */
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

/** Without the emphasis, brackets and full stop that models put around a mark. */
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
  const worth = Number(given);
  return worth >= worst && worth <= best && Number(outOf) === best ? worth : undefined;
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
  try {
    return JSON.parse(quoted);
  } catch {
    return quoted.slice(1, -1);
  }
}
