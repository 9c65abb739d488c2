import { either, type GrammarState, shortest } from "./state.ts";

/** The numbers that a schema allows. A bound that it does not give is infinite. */
export interface NumberBounds {
  readonly isInteger: boolean;
  readonly minimum: number;
  readonly maximum: number;
  readonly exclusiveMinimum: number;
  readonly exclusiveMaximum: number;
}

/** The digits are limited, as an untrained model could write them without end. These hold any float64 in full. */
const INTEGER = /^-?(0|[1-9]\d{0,20})$/;
const NUMBER = /^-?(0|[1-9]\d{0,20})(\.\d{1,24})?([eE][+-]?\d{1,3})?$/;
const NUMBER_SYMBOL = /[-+.\deE]/;

const ZEROS = Array.from({ length: 21 }, (_, count) => "0".repeat(count));
/** The endings that give the number nearest to zero for each count of digits. */
const ROUND_ENDINGS = ZEROS.flatMap((zeros) => [zeros, `1${zeros}`, `${zeros}1`, `.${zeros}1`, `0.${zeros}1`]).sort(
  (a, b) => a.length - b.length,
);

/** A JSON number. A digit is refused if no number within the bounds starts that way. */
export function jsonNumber(bounds: NumberBounds, rest: GrammarState): GrammarState {
  function after(written: string, missing: string): GrammarState {
    const longer: GrammarState = {
      ending: missing + rest.ending,
      next(symbol) {
        const character = String.fromCharCode(symbol);
        const ending = NUMBER_SYMBOL.test(character) ? numberEnding(bounds, written + character) : undefined;
        return ending === undefined ? undefined : after(written + character, ending);
      },
    };
    return missing ? longer : either([rest, longer]);
  }
  return after("", numberEnding(bounds, "")!);
}

/**
 * Returns characters that make `written` a number within the bounds, or undefined if it finds none. The numbers that
 * start alike form one interval for each count of digits. If an interval overlaps the bounds, either its round end is
 * within them or it holds a bound, so only those are tried.
 */
export function numberEnding(bounds: NumberBounds, written: string): string | undefined {
  const fits = (ending: string): boolean => isWithin(bounds, written + ending);
  const round = ROUND_ENDINGS.find(fits);
  if (round !== undefined && round.length <= 1) return round;
  const nearBounds = numbersNear(bounds).flatMap((text) =>
    text.startsWith(written) ? text.slice(written.length) : [],
  );
  return shortest([round, ...nearBounds.filter(fits)]);
}

function numbersNear({ minimum, maximum, exclusiveMinimum, exclusiveMaximum }: NumberBounds): string[] {
  const [low, high] = [Math.max(minimum, exclusiveMinimum), Math.min(maximum, exclusiveMaximum)];
  const numbers = [low, high, Math.floor(low) + 1, Math.ceil(high) - 1, (low + high) / 2].filter(Number.isFinite);
  const justPast = [exclusiveMinimum, exclusiveMaximum]
    .filter(Number.isFinite)
    .flatMap((bound) => ZEROS.map((zeros) => `${bound}${Number.isInteger(bound) ? "." : ""}${zeros}1`));
  return [...numbers.map(String), ...justPast];
}

function isWithin(bounds: NumberBounds, text: string): boolean {
  if (!(bounds.isInteger ? INTEGER : NUMBER).test(text)) return false;
  const value = Number(text);
  // Minus zero is refused, or a model could start a negative number where only zero would finish it.
  if (Object.is(value, -0)) return false;
  const { minimum, maximum, exclusiveMinimum, exclusiveMaximum } = bounds;
  return value >= minimum && value <= maximum && value > exclusiveMinimum && value < exclusiveMaximum;
}
