import { Environment } from "@huggingface/jinja";
import { byKey } from "../../../collections.ts";
import { JSON_TOKEN } from "../../../data/datasets/exact-json.ts";
import { pythonFloat } from "../python.ts";

/** A runtime value of the @huggingface/jinja interpreter. The library does not export its value classes. */
export interface JinjaValue {
  readonly type: string;
  value: unknown;
}

/** JSON text to give a template as Python's `json.loads` would parse it, keeping 1.0, long integers and key order. */
export class JsonText {
  constructor(readonly text: string) {}
}

interface JsonStyle {
  readonly indent?: number | null;
  readonly separators?: readonly [item: string, key: string] | null;
  readonly sort_keys?: boolean;
  readonly ensure_ascii?: boolean;
}

/** Returns a factory for the library's value class that represents `sample`. */
function valueFactory(sample: unknown): (value: unknown) => JinjaValue {
  const Kind = new Environment().set("sample", sample).constructor as new (value: unknown) => JinjaValue;
  return (value) => new Kind(value);
}

export const stringValue = valueFactory("");
export const listValue = valueFactory([]);
export const dictValue = valueFactory({});
export const functionValue = valueFactory(() => null);
const floatValue = valueFactory(0.5);
const integerValue = valueFactory(1);

export function toValue(input: unknown): JinjaValue {
  if (typeof input === "string") return stringValue(input);
  if (Array.isArray(input)) return listValue(input.map(toValue));
  if (typeof input !== "object" || input === null) return new Environment().set("input", input);
  if (input instanceof JsonText) return loads((input.text.match(JSON_TOKEN) ?? []).reverse());
  return dictValue(new Map(Object.entries(input).map(([key, item]) => [key, toValue(item)])));
}

/** Parses one JSON value, consuming tokens from the end of a reversed token list. */
function loads(tokens: string[]): JinjaValue {
  const token = tokens.pop() ?? "null";
  if (/^-?\d+$/.test(token)) return integerValue(Number.isSafeInteger(Number(token)) ? Number(token) : BigInt(token));
  if (/^-?\d/.test(token)) return floatValue(Number(token));
  if (token === "[" || token === "{") {
    const members = new Map<string, JinjaValue>();
    const items: JinjaValue[] = [];
    while (tokens.at(-1) !== "]" && tokens.at(-1) !== "}") {
      if (token === "[") items.push(loads(tokens));
      else members.set(JSON.parse(tokens.splice(-2)[1] ?? ""), loads(tokens));
      if (tokens.at(-1) === ",") tokens.pop();
    }
    tokens.pop();
    return token === "[" ? listValue(items) : dictValue(members);
  }
  // `JSON_TOKEN` splits true, false and null into single letters.
  const word = ["true", "false", "null"].find((name) => name[0] === token);
  if (word) tokens.length -= word.length - 1;
  return toValue(JSON.parse(word ?? token));
}

/** Python's `str`, which is how Jinja prints. */
export function str(printed: JinjaValue): string {
  if (printed.type === "StringValue") return String(printed.value);
  return printed.type === "UndefinedValue" ? "" : repr(printed);
}

function repr({ type, value }: JinjaValue): string {
  if (typeof value === "string") return stringRepr(value);
  if (typeof value === "boolean") return value ? "True" : "False";
  if (value instanceof Map)
    return `{${Array.from(value, ([key, item]) => `${stringRepr(key)}: ${repr(item)}`).join(", ")}}`;
  if (Array.isArray(value)) {
    const items = value.map(repr).join(", ");
    return type === "TupleValue" ? `(${items}${value.length === 1 ? "," : ""})` : `[${items}]`;
  }
  if (type === "FloatValue") return pythonFloat(Number(value));
  return type === "NullValue" ? "None" : String(value);
}

const SHORT_ESCAPES: Readonly<Record<string, string>> = { "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t" };
// These two patterns skip the noncharacters that the tokenizer uses to escape control tokens in user input.
const UNPRINTABLE = /(?![ \uFDD0-\uFDEF])[\\\p{C}\p{Z}]/gu;
const BEYOND_ASCII = /[^ -~\uFDD0-\uFDEF]/g;

function stringRepr(text: string): string {
  const escaped = text.replace(UNPRINTABLE, (char) => SHORT_ESCAPES[char] ?? hexEscape(char.codePointAt(0) ?? 0));
  return text.includes("'") && !text.includes('"') ? `"${escaped}"` : `'${escaped.replaceAll("'", "\\'")}'`;
}

function hexEscape(code: number): string {
  const [letter, width] = code < 0x100 ? ["x", 2] : code < 0x10000 ? ["u", 4] : ["U", 8];
  return `\\${letter}${code.toString(16).padStart(width, "0")}`;
}

/** Python's `json.dumps`, with the defaults that transformers gives `tojson`. */
export function toJson({ type, value }: JinjaValue, style: JsonStyle, depth = 0): string {
  if (type === "FloatValue") return pythonFloat(Number(value));
  if (typeof value === "string") {
    const json = JSON.stringify(value);
    const escaped = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
    return style.ensure_ascii ? json.replace(BEYOND_ASCII, escaped) : json;
  }
  if (typeof value !== "object" || value === null) return String(value ?? null);

  const { indent = null, sort_keys } = style;
  const [comma, colon] = style.separators ?? [indent === null ? ", " : ",", ": "];
  const lineAt = (level: number): string => (indent === null ? "" : `\n${" ".repeat(indent * level)}`);
  const inner = (item: JinjaValue): string => toJson(item, style, depth + 1);
  const enclosed = (open: string, items: string[], close: string): string =>
    open + items.map((item) => lineAt(depth + 1) + item).join(comma) + (items.length > 0 ? lineAt(depth) : "") + close;
  if (Array.isArray(value)) return enclosed("[", value.map(inner), "]");
  const members = [...(value as Map<string, JinjaValue>)];
  if (sort_keys) members.sort(byKey);
  return enclosed(
    "{",
    members.map(([key, item]) => inner(stringValue(key)) + colon + inner(item)),
    "}",
  );
}
