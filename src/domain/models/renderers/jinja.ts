import { Environment, Interpreter, Template } from "@huggingface/jinja";
import { TunesmithError } from "../../errors.ts";
import { JsonText, listValue, str, stringValue, toJson, toValue, type Value } from "./jinja-values.ts";
import { strftime } from "./prompt-date.ts";
import { strip } from "./python-text.ts";

const CHARACTERS_A_STEP = 256;

export type RunTemplate = (variables: Readonly<Record<string, unknown>>) => string;

/** A node of the library's syntax tree, with the fields that we read. `Printed` and `Evaluated` are our own types. */
interface Node {
  readonly type: string;
  readonly value?: unknown;
  readonly operand?: Node;
  readonly filter?: Node;
  readonly callee?: Node;
  readonly args?: readonly Node[];
  readonly key?: Node;
  readonly object?: Node;
  readonly property?: Node;
  readonly operator?: { readonly value: string };
  readonly left?: Node;
  readonly right?: Node;
}

/** Compiles a template to run as in transformers, except that `strftime_now` always gives `date`. */
export function compileJinja(source: string, date: string): RunTemplate {
  const { parsed } = new Template(source);
  markPrinted(parsed);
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

  return (variables) => {
    const scope = new Environment(globals);
    const values: Map<string, Value> = scope.variables;
    for (const [name, value] of Object.entries(variables)) values.set(name, toValue(value));
    const size = sizeOf(variables, { values: 0, characters: 0 });
    const text = String(
      new PythonInterpreter(
        scope,
        stepsAllowed(size, Array.isArray(variables.messages) ? variables.messages.length : 0),
      ).run(parsed).value,
    );
    if (text.length > 100_000 + 10 * (size.characters + 100 * size.values)) throw runaway("writes far more text");
    return text;
  };
}

interface Size {
  values: number;
  characters: number;
}

/** Adds the input's size to `total`. */
function sizeOf(input: unknown, total: Size): Size {
  total.values++;
  if (typeof input === "string") total.characters += input.length;
  else if (input instanceof JsonText) sizeOf(JSON.parse(input.text), total);
  else if (typeof input === "object" && input !== null) for (const item of Object.values(input)) sizeOf(item, total);
  return total;
}

/**
 * A template comes with a model, so it may be anyone's code. Real ones take a small part of this, even those that look
 * at every other message for each message. Steps are counted in place of time, so that a chat always fares the same.
 */
function stepsAllowed({ values, characters }: Size, messages: number): number {
  return 20_000 + 200 * values + 100 * messages ** 2 + (100 * (messages + 1) * characters) / CHARACTERS_A_STEP;
}

/** A long text or list counts as many steps. Looking a list up counts for less than making it. */
function stepsFor(node: Node | undefined, { value }: Value): number {
  if (typeof value === "string") return 1 + value.length / CHARACTERS_A_STEP;
  if (!Array.isArray(value)) return 1;
  return 1 + value.length / (node?.type === "Identifier" || node?.type === "MemberExpression" ? 8 : 1);
}

function runaway(fault: string): TunesmithError {
  const message = `The model's chat template ${fault} than a chat of this size needs. Fix its loops, or choose another renderer.`;
  return new TunesmithError("unsupported_model", message);
}

const BLOCKS = ["body", "alternate", "defaultBlock"] as const;
const PRINTS = /Expression$|Identifier|Ternary|(Integer|Float|Array|Tuple|Object)Literal/;

/** Wraps each expression that stands between `{{` and `}}`, which the tree does not tell from any other. */
function markPrinted(statement: Node & Partial<Record<(typeof BLOCKS)[number], Node[]>>): void {
  for (const block of BLOCKS.map((name) => statement[name] ?? [])) {
    for (const [i, node] of block.entries()) {
      if (PRINTS.test(node.type)) block[i] = { type: "Printed", operand: node };
      else markPrinted(node);
    }
  }
}

/** The library's own declaration of the class does not resolve under Node's rules for modules. */
const LibraryInterpreter: new (
  scope: Environment,
) => {
  run(program: Node): Value;
  evaluate(node: Node | undefined, scope: Environment): Value;
} = Interpreter;

/** Wherever a value becomes text, the library writes it as JavaScript would. A model has seen it as Python does. */
class PythonInterpreter extends LibraryInterpreter {
  constructor(
    scope: Environment,
    private stepsLeft: number,
  ) {
    super(scope);
  }

  override evaluate(node: Node | undefined, scope: Environment): Value {
    const result = this.evaluateAsPython(node, scope);
    this.stepsLeft -= stepsFor(node, result);
    if (this.stepsLeft < 0) throw runaway("takes far more steps");
    return result;
  }

  private evaluateAsPython(node: Node | undefined, scope: Environment): Value {
    if (node?.type === "Evaluated") return node.value as Value;
    if (node?.type === "Printed") return stringValue(this.print(node.operand, scope));
    if (node?.operator?.value === "~") return stringValue(this.print(node.left, scope) + this.print(node.right, scope));
    const method = node?.callee?.property?.value;
    if (method === "strip" || method === "lstrip" || method === "rstrip") {
      return this.strip(node?.callee?.object, node?.args, method, scope);
    }
    return (node?.type === "FilterExpression" && this.filter(node, scope)) || super.evaluate(node, scope);
  }

  private print(node: Node | undefined, scope: Environment): string {
    return str(this.evaluate(node, scope));
  }

  /** The library takes off all white space, whichever characters it is given. */
  private strip(text: Node | undefined, [chars]: readonly Node[] = [], method: string, scope: Environment): Value {
    return stringValue(strip(this.print(text, scope), chars && this.print(chars, scope), method));
  }

  /** Undefined for a filter that is left to the library. */
  private filter(node: Node, scope: Environment): Value | undefined {
    const { operand, filter } = node;
    const name = (filter?.callee ?? filter)?.value;
    if (name === "string") return stringValue(this.print(operand, scope));
    if (name === "trim") return this.strip(operand, filter?.args, "strip", scope);
    if (name === "tojson") {
      const style = (filter?.args ?? []).map(({ key, value: given }) => {
        const { value } = this.evaluate(given as Node, scope);
        return [key?.value, Array.isArray(value) ? value.map(str) : value];
      });
      return stringValue(toJson(this.evaluate(operand, scope), Object.fromEntries(style)));
    }
    if (name !== "join") return undefined;
    const items = this.evaluate(operand, scope);
    const value = Array.isArray(items.value) ? listValue(items.value.map((item) => stringValue(str(item)))) : items;
    return super.evaluate({ ...node, operand: { type: "Evaluated", value } }, scope);
  }
}

/** The limit of Jinja's sandbox. */
const MAX_RANGE = 100_000;

function range(first: number, second?: number, step = 1): number[] {
  const [start, stop] = second === undefined ? [0, first] : [first, second];
  const length = Math.ceil((stop - start) / step);
  if (length > MAX_RANGE) throw new Error(`A range may have at most ${MAX_RANGE} items`);
  return Array.from({ length }, (_, i) => start + i * step);
}
