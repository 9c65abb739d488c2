import { Environment, Interpreter, Template } from "@huggingface/jinja";
import { getOrCreate } from "../../../collections.ts";
import { TunesmithError } from "../../../errors.ts";
import { strftime } from "../prompt-date.ts";
import { strip } from "../python.ts";
import {
  dictValue,
  functionValue,
  type JinjaValue,
  JsonText,
  listValue,
  str,
  stringValue,
  toJson,
  toValue,
} from "./values.ts";

const CHARACTERS_PER_STEP = 256;

export type CompiledTemplate = (variables: Readonly<Record<string, unknown>>) => string;

/** A node of the @huggingface/jinja syntax tree. This file adds the node types `Printed`, `Evaluated` and `Iteration`. */
interface JinjaNode {
  readonly type: string;
  readonly value?: unknown;
  readonly operand?: JinjaNode;
  readonly filter?: JinjaNode;
  readonly callee?: JinjaNode;
  readonly args?: readonly JinjaNode[];
  readonly key?: JinjaNode;
  readonly object?: JinjaNode;
  readonly property?: JinjaNode;
  readonly operator?: { readonly value: string };
  readonly left?: JinjaNode;
  readonly right?: JinjaNode;
  readonly loopvar?: JinjaNode;
}

/** Compiles a template to run as in transformers, except that `strftime_now` always gives `date`. */
export function compileJinja(source: string, date: string): CompiledTemplate {
  const { parsed } = new Template(source);
  annotate(parsed);
  const globals = new Environment();
  const constants = { true: true, false: false, none: null, True: true, False: false, None: null };
  const functions = {
    range,
    strftime_now: (format: string): string => strftime(date, format),
    raise_exception(message: string): never {
      throw new Error(message);
    },
  };
  for (const [name, value] of Object.entries({ ...constants, ...functions })) globals.set(name, value);
  const globalValues: Map<string, JinjaValue> = globals.variables;
  globalValues.set("dict", functionValue(dict));

  return (variables) => {
    const scope = new Environment(globals);
    const values: Map<string, JinjaValue> = scope.variables;
    for (const [name, value] of Object.entries(variables)) values.set(name, toValue(value));
    const size = sizeOf(variables, { values: 0, characters: 0 });
    const text = String(
      new PythonInterpreter(
        scope,
        stepsAllowed(size, Array.isArray(variables.messages) ? variables.messages.length : 0),
      ).run(parsed).value,
    );
    if (text.length > 100_000 + 10 * (size.characters + 100 * size.values))
      throw templateLimitError("writes far more text");
    return text;
  };
}

interface InputSize {
  values: number;
  characters: number;
}

/** Adds the input's size to `total`. */
function sizeOf(input: unknown, total: InputSize): InputSize {
  total.values++;
  if (typeof input === "string") total.characters += input.length;
  else if (input instanceof JsonText) sizeOf(JSON.parse(input.text), total);
  else if (typeof input === "object" && input !== null) for (const item of Object.values(input)) sizeOf(item, total);
  return total;
}

/**
 * The step limit for one render. A template comes with a model, so it is untrusted code. Real templates use a small
 * part of the limit, even those that compare all pairs of messages. Counting steps instead of time keeps the outcome
 * deterministic.
 */
function stepsAllowed({ values, characters }: InputSize, messages: number): number {
  return 20_000 + 200 * values + 100 * messages ** 2 + (100 * (messages + 1) * characters) / CHARACTERS_PER_STEP;
}

/** The cost of an evaluation in steps. Long values cost more, and reading a list costs less than building one. */
function stepsFor(node: JinjaNode | undefined, { value }: JinjaValue): number {
  if (typeof value === "string") return 1 + value.length / CHARACTERS_PER_STEP;
  if (!Array.isArray(value)) return 1;
  return 1 + value.length / (node?.type === "Identifier" || node?.type === "MemberExpression" ? 8 : 1);
}

function templateLimitError(fault: string): TunesmithError {
  const message = `The model's chat template ${fault} than a chat of this size needs. Fix its loops, or choose another renderer.`;
  return new TunesmithError("unsupported_model", message);
}

const BLOCKS = ["body", "alternate", "defaultBlock"] as const;
const PRINTS = /Expression$|Identifier|Ternary|(Integer|Float|Array|Tuple|Object)Literal/;

/**
 * Wraps each `{{ }}` expression in a `Printed` node, because the syntax tree does not mark printed expressions.
 * Starts each loop's body with an `Iteration` node, because the library lets a variable outlive the pass that set it.
 */
function annotate(statement: JinjaNode & Partial<Record<(typeof BLOCKS)[number], JinjaNode[]>>): void {
  for (const block of BLOCKS.map((name) => statement[name] ?? [])) {
    for (const [i, node] of block.entries()) {
      if (PRINTS.test(node.type)) block[i] = { type: "Printed", operand: node };
      else annotate(node);
    }
  }
  const { loopvar, body } = statement;
  if (!loopvar) return;
  const names = Array.isArray(loopvar.value) ? loopvar.value.map(({ value }: JinjaNode) => value) : [loopvar.value];
  body?.unshift({ type: "Iteration", value: new Set(["loop", ...names]) });
}

/** The library's `Interpreter` class with our own type, because its declaration does not resolve under NodeNext. */
const LibraryInterpreter: new (
  scope: Environment,
) => {
  run(program: JinjaNode): JinjaValue;
  evaluate(node: JinjaNode | undefined, scope: Environment): JinjaValue;
} = Interpreter;

/** Prints values as Python does, which is what models saw in training. The library prints them as JavaScript does. */
class PythonInterpreter extends LibraryInterpreter {
  constructor(
    scope: Environment,
    private stepsLeft: number,
  ) {
    super(scope);
  }

  override evaluate(node: JinjaNode | undefined, scope: Environment): JinjaValue {
    const result = this.evaluateAsPython(node, scope);
    this.stepsLeft -= stepsFor(node, result);
    if (this.stepsLeft < 0) throw templateLimitError("takes far more steps");
    return result;
  }

  private evaluateAsPython(node: JinjaNode | undefined, scope: Environment): JinjaValue {
    if (node?.type === "Evaluated") return node.value as JinjaValue;
    if (node?.type === "Iteration") {
      const variables: Map<string, JinjaValue> = scope.variables;
      for (const name of variables.keys()) if (!(node.value as Set<string>).has(name)) variables.delete(name);
      return stringValue("");
    }
    if (node?.type === "Printed") return stringValue(this.print(node.operand, scope));
    if (node?.operator?.value === "~") return stringValue(this.print(node.left, scope) + this.print(node.right, scope));
    const method = node?.callee?.property?.value;
    if (method === "strip" || method === "lstrip" || method === "rstrip") {
      return this.strip(node?.callee?.object, node?.args, method, scope);
    }
    return (node?.type === "FilterExpression" && this.filter(node, scope)) || super.evaluate(node, scope);
  }

  private print(node: JinjaNode | undefined, scope: Environment): string {
    return str(this.evaluate(node, scope));
  }

  /** Implements Python's `strip` methods. The library's versions ignore the argument and always strip whitespace. */
  private strip(
    text: JinjaNode | undefined,
    [chars]: readonly JinjaNode[] = [],
    method: string,
    scope: Environment,
  ): JinjaValue {
    return stringValue(strip(this.print(text, scope), chars && this.print(chars, scope), method));
  }

  /** Evaluates the filters that the library lacks or gets wrong. Undefined for any other filter. */
  private filter(node: JinjaNode, scope: Environment): JinjaValue | undefined {
    const { operand, filter } = node;
    const name = (filter?.callee ?? filter)?.value;
    if (name === "string") return stringValue(this.print(operand, scope));
    if (name === "trim") return this.strip(operand, filter?.args, "strip", scope);
    if (name === "tojson") {
      const style = (filter?.args ?? []).map(({ key, value: given }) => {
        const { value } = this.evaluate(given as JinjaNode, scope);
        return [key?.value, Array.isArray(value) ? value.map(str) : value];
      });
      return stringValue(toJson(this.evaluate(operand, scope), Object.fromEntries(style)));
    }
    if (name === "unique" && filter?.args?.[0]?.key?.value === "case_sensitive") {
      const isExact = this.evaluate(filter.args[0].value as JinjaNode, scope).value;
      const kept = new Map<string, JinjaValue>();
      for (const item of this.evaluate(operand, scope).value as JinjaValue[]) {
        const key = toJson(item, {});
        getOrCreate(kept, isExact ? key : key.toLowerCase(), () => item);
      }
      return listValue([...kept.values()]);
    }
    if (name !== "join") return undefined;
    const items = this.evaluate(operand, scope);
    const value = Array.isArray(items.value) ? listValue(items.value.map((item) => stringValue(str(item)))) : items;
    return super.evaluate({ ...node, operand: { type: "Evaluated", value } }, scope);
  }
}

/** The largest `range` that Jinja's sandbox allows. */
const MAX_RANGE = 100_000;

function range(first: number, second?: number, step = 1): number[] {
  const [start, stop] = second === undefined ? [0, first] : [first, second];
  const length = Math.ceil((stop - start) / step);
  if (length > MAX_RANGE) throw new Error(`A range may have at most ${MAX_RANGE} items`);
  return Array.from({ length }, (_, i) => start + i * step);
}

/** Python's `dict`. The library passes keyword arguments as one last mapping, so every argument is merged alike. */
function dict(args: readonly JinjaValue[]): JinjaValue {
  const entries = args.flatMap(({ value }): [unknown, unknown][] => {
    if (value instanceof Map) return [...value];
    return (value as { value: JinjaValue[] }[]).map(({ value: [key, item] }) => [key?.value, item]);
  });
  return dictValue(new Map(entries));
}
