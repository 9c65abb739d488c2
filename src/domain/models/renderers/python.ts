import { byKey, definedEntries } from "../../collections.ts";
import { JSON_TOKEN } from "../../data/datasets/exact-json.ts";

/**
 * Rewrites valid JSON text as `json.dumps(json.loads(text), ensure_ascii=False)` would, which is what `tojson` does in
 * a chat template. The text is not parsed, because that would turn 1.0 into 1, round long integers and move keys such
 * as "2" to the front.
 */
export function pythonJson(text: string): string {
  const tokens = text.match(JSON_TOKEN) ?? [];
  return tokens.map((token) => (token === "," || token === ":" ? `${token} ` : respelled(token))).join("");
}

export function dumps(value: unknown): string {
  return pythonJson(JSON.stringify(value));
}

export function dumpsIndented(value: unknown, indent: number): string {
  return JSON.stringify(value, null, indent).replace(JSON_TOKEN, respelled);
}

/** Python's `json.dumps(value, separators=(",", ":"), sort_keys=True, ensure_ascii=False)`. */
export function dumpsSorted(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(dumpsSorted).join(",")}]`;
  if (typeof value !== "object" || value === null) return dumps(value);
  const members = definedEntries(value).sort(byKey);
  return `{${members.map(([key, item]) => `${dumps(key)}:${dumpsSorted(item)}`).join(",")}}`;
}

/** Returns the source text of one key's value in a valid JSON object. */
export function memberText(object: string, key: string): string | undefined {
  let depth = 0;
  let previous = "";
  let start: number | undefined;
  for (const { 0: token, index } of object.matchAll(JSON_TOKEN)) {
    if (depth === 1 && start !== undefined && (token === "," || token === "}"))
      return object.slice(start, index).trim();
    if (depth === 1 && token === ":" && JSON.parse(previous) === key) start = index + 1;
    if (token === "{" || token === "[") depth++;
    if (token === "}" || token === "]") depth--;
    previous = token;
  }
  return undefined;
}

function respelled(token: string): string {
  if (token.startsWith('"')) return JSON.stringify(JSON.parse(token));
  return /^-?\d+[.eE]/.test(token) ? pythonFloat(Number(token)) : token;
}

/** Python's whitespace which, unlike JavaScript's, includes U+001C to U+001F and U+0085, and excludes U+FEFF. */
const isSpace = (char: string): boolean => /\p{White_Space}/u.test(char) || (char >= "\x1c" && char <= "\x1f");

/** Python's `strip`, `lstrip` or `rstrip`. Jinja's `trim` filter is `strip`. */
export function strip(text: string, chars?: string, method = "strip"): string {
  const isStripped = (at: number): boolean =>
    chars === undefined ? isSpace(text.charAt(at)) : chars.includes(text.charAt(at));
  let [start, end] = [0, text.length];
  while (method !== "rstrip" && start < end && isStripped(start)) start++;
  while (method !== "lstrip" && start < end && isStripped(end - 1)) end--;
  return text.slice(start, end);
}

/** Python's `repr` of a float. */
export function pythonFloat(value: number): string {
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-4 || size >= 1e16)) return value.toExponential().replace(/(?<=e[+-])\d$/, "0$&");
  if (Object.is(value, -0)) return "-0.0";
  return Number.isInteger(value) ? `${value}.0` : String(value);
}
