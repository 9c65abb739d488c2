import { z } from "zod";
import { messageOf } from "../../../errors.ts";
import { type BuiltinTool, toolError } from "./tool-calls.ts";

/** The longest expression that the calculator accepts. This also limits the depth of the parser's recursion. */
const MAX_LENGTH = 500;
/** Results are rounded to the significant digits that a double always holds, so that 0.1 + 0.2 is 0.3. */
const DIGITS = 15;
const TOKEN = /(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|\*\*|[a-z]+|\S/gi;
const FUNCTIONS = new Map(Object.entries({ sqrt: Math.sqrt, abs: Math.abs, floor: Math.floor, ceil: Math.ceil }));

export const calculator = {
  options: z.strictObject({ type: z.literal("calculator") }),
  create: () => ({
    name: "calculator",
    description: "Evaluates arithmetic: + - * / % ^, parentheses, sqrt, abs, floor and ceil.",
    parameters: {
      type: "object",
      properties: { expression: { type: "string", maxLength: MAX_LENGTH } },
      required: ["expression"],
    },
    call: ({ expression }) => calculate(String(expression)),
  }),
} satisfies BuiltinTool;

export function calculate(expression: string): string {
  try {
    const value = evaluate(expression.match(TOKEN) ?? []);
    if (!Number.isFinite(value)) return toolError("the result is not a finite number.");
    return String(Number.isSafeInteger(value) ? value : Number(value.toPrecision(DIGITS)));
  } catch (error) {
    return toolError(messageOf(error));
  }
}

/** Evaluates an expression with a recursive-descent parser, so that the model's text is never run as code. */
function evaluate(tokens: readonly string[]): number {
  let at = 0;
  const take = (...wanted: string[]): string | undefined =>
    wanted.includes(tokens[at] ?? "") ? tokens[at++] : undefined;
  const fail = (): never => {
    throw new Error(at < tokens.length ? `unexpected "${tokens[at]}".` : "the expression ends too soon.");
  };

  function sum(): number {
    let value = product();
    for (let sign = take("+", "-"); sign; sign = take("+", "-")) value += sign === "+" ? product() : -product();
    return value;
  }
  function product(): number {
    let value = power();
    for (let sign = take("*", "/", "%"); sign; sign = take("*", "/", "%")) {
      const right = power();
      value = sign === "*" ? value * right : sign === "/" ? value / right : value % right;
    }
    return value;
  }
  function power(): number {
    const sign = take("+", "-");
    if (sign) return sign === "-" ? -power() : power();
    const base = atom();
    return take("^", "**") ? base ** power() : base;
  }
  function atom(): number {
    if (/^\.?\d/.test(tokens[at] ?? "")) return Number(tokens[at++]);
    const apply = FUNCTIONS.get(take(...FUNCTIONS.keys()) ?? "");
    const inner = take("(") ? sum() : fail();
    return take(")") ? (apply?.(inner) ?? inner) : fail();
  }

  const value = sum();
  return at === tokens.length ? value : fail();
}
