import { JSON_TOKEN } from "../datasets/exact-json.ts";

/**
 * Rewrites valid JSON text as Python's `json.dumps(json.loads(text))` would. It works on the text, because parsing
 * would turn 1.0 into 1, round long integers and move keys such as "2" to the front.
 */
export function pythonJson(text: string): string {
  const tokens = text.match(JSON_TOKEN) ?? [];
  return tokens
    .map((token) => {
      if (token.startsWith('"')) return escapeNonAscii(JSON.stringify(JSON.parse(token)));
      if (/^-?\d+[.eE]/.test(token)) return pythonFloat(Number(token));
      return token === "," || token === ":" ? `${token} ` : token;
    })
    .join("");
}

export function dumps(value: unknown): string {
  return pythonJson(JSON.stringify(value));
}

/** Python's `json.dumps(value, separators=(",", ":"), sort_keys=True)`. */
export function dumpsSorted(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(dumpsSorted).join(",")}]`;
  if (typeof value !== "object" || value === null) return dumps(value);
  const members = Object.entries(value)
    .filter(([, item]) => item !== undefined)
    .sort(([a], [b]) => (a < b ? -1 : 1));
  return `{${members.map(([key, item]) => `${dumps(key)}:${dumpsSorted(item)}`).join(",")}}`;
}

/** The text of one member's value, in the text of a valid JSON object. */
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

function escapeNonAscii(text: string): string {
  return text.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

function pythonFloat(value: number): string {
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-4 || size >= 1e16)) return value.toExponential().replace(/(?<=e[+-])\d$/, "0$&");
  if (Object.is(value, -0)) return "-0.0";
  return Number.isInteger(value) ? `${value}.0` : String(value);
}
