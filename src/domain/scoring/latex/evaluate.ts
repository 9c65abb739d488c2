import {
  absolute,
  add,
  type ComplexNumber,
  decimal,
  divide,
  factorial,
  log,
  multiply,
  negate,
  power,
  ratio,
  real,
  root,
  subtract,
} from "./complex-number.ts";

const onReals = (f: (x: number) => number) => (x: ComplexNumber) => real(x.im === 0 ? f(x.re) : Number.NaN);

const FUNCTIONS = {
  arcsin: onReals(Math.asin),
  arccos: onReals(Math.acos),
  arctan: onReals(Math.atan),
  sinh: onReals(Math.sinh),
  cosh: onReals(Math.cosh),
  tanh: onReals(Math.tanh),
  sin: onReals(Math.sin),
  cos: onReals(Math.cos),
  tan: onReals(Math.tan),
  cot: onReals((x) => 1 / Math.tan(x)),
  sec: onReals((x) => 1 / Math.cos(x)),
  csc: onReals((x) => 1 / Math.sin(x)),
  exp: (x: ComplexNumber) => power(real(Math.E), x),
  ln: log,
  log,
};

const CONSTANTS = new Map([
  ["pi", real(Math.PI)],
  ["e", real(Math.E)],
  ["i", { re: 0, im: 1 }],
]);

const FUNCTION = new RegExp(String.raw`^\\?(${Object.keys(FUNCTIONS).join("|")})`);
const NAME = /^(?:\\?pi|\\(?:alpha|beta|gamma|delta|theta|lambda|mu|rho|sigma|tau|phi|omega)|\p{L})(?:_\w|_\{\w+\})?/u;
const DECIMAL = /^(?:\d*\.\d+|\d+)/;
const MIXED = /^(\d+)(?: ?\\frac ?(?:\{(\d+)\}|(\d)) ?(?:\{(\d+)\}|(\d))| (\d+)\/(\d+))/;
const REPEATING = /^(\d*\.(\d*))\\overline\{(\d+)\}/;
const STARTS_FACTOR = /^[\p{L}\\({[]/u;

class ExpressionSyntaxError extends Error {}

/** Evaluates normalised LaTeX or plain-text maths. Returns null if the expression cannot be parsed. */
export function evaluate(text: string, variable: (name: string) => ComplexNumber): ComplexNumber | null {
  try {
    return new ExpressionEvaluator(text, variable).whole();
  } catch (error) {
    if (error instanceof ExpressionSyntaxError) return null;
    throw error;
  }
}

/** A recursive-descent parser that evaluates as it parses. Its methods go from the lowest precedence to the highest. */
class ExpressionEvaluator {
  constructor(
    private rest: string,
    private readonly variable: (name: string) => ComplexNumber,
  ) {}

  whole(): ComplexNumber {
    return this.sumUpTo(/^$/);
  }

  private sumUpTo(closing: RegExp): ComplexNumber {
    let value = this.product();
    while (this.peek(/^[-+]/)) value = add(value, this.product());
    if (!this.take(closing)) throw new ExpressionSyntaxError();
    return value;
  }

  private product(): ComplexNumber {
    let value = this.signed();
    for (;;) {
      if (this.take(/^\//)) value = divide(value, this.signed());
      else if (this.take(/^\*/) || this.peek(STARTS_FACTOR)) value = multiply(value, this.signed());
      else return value;
    }
  }

  private signed(): ComplexNumber {
    if (this.take(/^-/)) return negate(this.signed());
    if (this.take(/^\+/)) return this.signed();
    let value = this.atom();
    if (this.take(/^!/)) value = factorial(value);
    if (this.take(/^%/)) value = divide(value, ratio(100n));
    if (this.take(/^°/)) value = multiply(value, real(Math.PI / 180));
    return this.take(/^\^/) ? power(value, this.exponent()) : value;
  }

  /** An exponent takes all its digits: someone who types 2^10 means 1024, although LaTeX would raise only the 1. */
  private exponent(): ComplexNumber {
    if (this.take(/^-/)) return negate(this.exponent());
    const value = this.argument(DECIMAL);
    return this.take(/^\^/) ? power(value, this.exponent()) : value;
  }

  private argument(digits: RegExp): ComplexNumber {
    const bare = this.take(digits);
    return bare ? decimal(bare[0]) : this.atom();
  }

  private atom(): ComplexNumber {
    if (this.take(/^\(/)) return this.sumUpTo(/^\)/);
    if (this.take(/^\{/)) return this.sumUpTo(/^\}/);
    if (this.take(/^\[/)) return this.sumUpTo(/^\]/);
    if (this.take(/^\|/)) return absolute(this.sumUpTo(/^\|/));
    if (this.take(/^\\frac/)) return divide(this.argument(/^\d/), this.argument(/^\d/));
    if (this.take(/^\\binom/)) {
      const [n, k] = [this.argument(/^\d/), this.argument(/^\d/)];
      return divide(factorial(n), multiply(factorial(k), factorial(subtract(n, k))));
    }
    if (this.take(/^\\?sqrt/)) {
      const degree = this.take(/^\[/) ? this.sumUpTo(/^\]/) : ratio(2n);
      return root(this.argument(DECIMAL), degree);
    }
    const called = this.take(FUNCTION)?.[1];
    if (called) return this.call(called as keyof typeof FUNCTIONS);
    const name = this.take(NAME)?.[0].replace(/[\\{}]/g, "");
    return name ? (CONSTANTS.get(name) ?? this.variable(name)) : this.number();
  }

  private call(name: keyof typeof FUNCTIONS): ComplexNumber {
    const base = name === "log" && this.take(/^_/) ? this.argument(/^\d/) : null;
    const exponent = this.take(/^\^/) ? this.argument(/^\d/) : null;
    const bracketed = this.peek(/^[({]/);
    let input = bracketed ? this.atom() : this.signed();
    // Without brackets, "sin 2x cos x" is sin(2x) times cos(x).
    while (!bracketed && this.peek(NAME) && !this.peek(FUNCTION)) input = multiply(input, this.signed());
    const inverse = `arc${name}`;
    if (exponent?.re === -1 && inverse in FUNCTIONS) return FUNCTIONS[inverse as keyof typeof FUNCTIONS](input);
    const value = base ? divide(log(input), log(base)) : FUNCTIONS[name](input);
    return exponent ? power(value, exponent) : value;
  }

  private number(): ComplexNumber {
    const mixed = this.take(MIXED)?.slice(1).filter(Boolean);
    if (mixed) {
      const [whole = "", top = "", bottom = ""] = mixed;
      return add(decimal(whole), divide(decimal(top), decimal(bottom)));
    }
    const repeating = this.take(REPEATING);
    if (repeating) {
      const [, head = "", places = "", cycle = ""] = repeating;
      return add(decimal(head), ratio(BigInt(cycle), BigInt("9".repeat(cycle.length) + "0".repeat(places.length))));
    }
    const scientific = this.take(/^(\d*\.\d+|\d+)e(-?\d{2,}|\d)/);
    if (scientific) {
      const [, digits = "", exponent = ""] = scientific;
      return multiply(decimal(digits), power(ratio(10n), ratio(BigInt(exponent))));
    }
    const digits = this.take(DECIMAL);
    if (!digits) throw new ExpressionSyntaxError();
    return decimal(digits[0]);
  }

  private peek(token: RegExp): boolean {
    return token.test(this.rest.trimStart());
  }

  private take(token: RegExp): RegExpExecArray | null {
    const match = token.exec(this.rest.trimStart());
    if (match) this.rest = match.input.slice(match[0].length);
    return match;
  }
}
