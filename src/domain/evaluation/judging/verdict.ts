import { stripThinking } from "../../chat/think-tags.ts";
import { marksWanted, type Rubric, rangeOf } from "./rubric-options.ts";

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
const MARK = new RegExp(`^(${NUMBER})(?: ?(?:/|out of) ?(${NUMBER}))?$`);
/** Bounds every search, so that no text can make reading slow. */
const MAX_MARK = 200;

/** Reads XML, JSON or `KEY: VALUE` lines, whichever was asked for. A pass flag is never read: the threshold decides. */
export function readVerdict(rubric: Rubric, reply: { text: string; truncated: boolean }, material: string): Judgment {
  const { text } = reply;
  const unread = (reason: string): Judgment => ({ score: null, marks: {}, reason, text });
  if (reply.truncated) return unread("The judge's verdict was cut off. Raise the scorer's generation.max_tokens.");

  const verdict = stripThinking(text);
  const wanted = marksWanted(rubric);
  const marks: Record<string, number> = {};
  let sum = 0;
  let weights = 0;
  for (const { name, weight } of wanted) {
    const key = wanted.length === 1 ? `(?:${name}|score|grade)` : name;
    const mark = readMark(rubric, marksWritten(verdict, key), marksPlanted(material, key));
    if (typeof mark === "string") return unread(`The judge's ${name} ${mark}.`);
    marks[name] = mark;
    sum += weight * mark;
    weights += weight;
  }
  return { score: sum / weights, marks, reason: reasonIn(verdict), text };
}

/** The judge's last word, or what is wrong with it. */
function readMark(rubric: Rubric, written: readonly string[], planted: readonly string[]): number | string {
  const isOwn = (mark: string): boolean => !planted.some((text) => beginsWith(text, mark));
  const own = written.findLast(isOwn);
  if (own !== undefined) return worthOf(rubric, own) ?? `"${own}" is not ${allowed(rubric)}`;
  if (written.length === 0) return "is missing";

  // A reply gains nothing by planting a bad mark. Refusing those too would let it dodge every bad one.
  const [worst, best] = rangeOf(rubric);
  const lowest = Math.min(...written.map((mark) => worthOf(rubric, mark) ?? best));
  if (lowest < (rubric.threshold ?? (worst + best) / 2)) return lowest;
  return "is also written in the graded text, so it may be a quotation";
}

/** In rising order of trust: loose lines count only where there is no tag or JSON field. */
function marksWritten(verdict: string, key: string): string[] {
  const lines = String.raw`\b${key}[*_ ]{0,4}:[*_\s]{0,8}([^\n]{1,${MAX_MARK}})`;
  const tags = `<${key}>([^<]{0,${MAX_MARK}})</${key}>`;
  const fields = String.raw`"${key}"\s{0,8}:\s{0,8}(?:"([^"]{0,${MAX_MARK}})"|([^,}\n]{1,${MAX_MARK}}))`;
  return [lines, `${tags}|${fields}`].flatMap((pattern) =>
    Array.from(verdict.matchAll(new RegExp(pattern, "gi")), ([, ...groups]) => plain(groups.join(""))),
  );
}

/** What follows anything like the key in the graded text, however it is escaped: a judge may tidy what it quotes. */
function marksPlanted(material: string, key: string): string[] {
  const text = material
    .normalize("NFKC")
    .replaceAll("&gt;", ">")
    .replace(/&quot;|\\n|<\/?think>|[\\*"'`\p{Cf}]/gu, "")
    .replace(/\s+/g, " ");
  const pattern = new RegExp(`${key}[_ ]{0,4}[:>](?=(.{1,${MAX_MARK}}))`, "gi");
  return Array.from(text.matchAll(pattern), ([, rest = ""]) => plain(rest));
}

function beginsWith(text: string, mark: string): boolean {
  const number = Number.parseFloat(mark);
  return Number.isNaN(number) ? mark !== "" && text.startsWith(mark) : Number.parseFloat(text) === number;
}

/** Without the emphasis, brackets and full stop that models put around a mark. */
function plain(mark: string): string {
  return mark
    .replace(/^[\s*_`"'([]+|[\s*_`"')\].!]+$/g, "")
    .replace(/\s+/g, " ")
    .toLowerCase();
}

function worthOf(rubric: Rubric, mark: string): number | undefined {
  if (rubric.grades) return Object.entries(rubric.grades).find(([grade]) => plain(grade) === mark)?.[1];
  const [worst, best] = rangeOf(rubric);
  const [, given, outOf = best] = MARK.exec(mark) ?? [];
  const worth = Number(given);
  return worth >= worst && worth <= best && Number(outOf) === best ? worth : undefined;
}

function allowed(rubric: Rubric): string {
  return rubric.grades
    ? `one of ${Object.keys(rubric.grades).join(", ")}`
    : `a number from ${rangeOf(rubric).join(" to ")}`;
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
