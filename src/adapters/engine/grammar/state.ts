/**
 * Grammars as immutable states that read one symbol at a time. A symbol is a byte or a control token, and a run of
 * symbols is held in a string, with one character code for each. Every function here takes the state that follows it.
 */
import { getOrCreate, groupBy } from "../../../domain/collections.ts";

/** A place in a reply. There are no dead ends: from every state, the reply can be finished. */
export interface GrammarState {
  /** A short run of symbols that finishes the whole reply from here. */
  readonly ending: string;
  /** Whether the answer is decided, so that the model has nothing left to choose. */
  readonly isDecided?: boolean;
  /** Inside free text, how many more characters it may have. */
  readonly textRoom?: number;
  readonly isReasoning?: boolean;
  /** The state after `symbol`, or undefined if the grammar does not allow it here. */
  next(symbol: number): GrammarState | undefined;
}

export const END: GrammarState = { ending: "", isDecided: true, next: () => undefined };

/** The most readings of a reply that are followed at once. An ambiguous schema could have exponentially many. */
export const MAX_ALTERNATIVES = 128;

export function bytesOf(text: string): string {
  return Buffer.from(text).toString("latin1");
}

export function advance(from: GrammarState, symbols: string): GrammarState | undefined {
  let state: GrammarState | undefined = from;
  for (let at = 0; state && at < symbols.length; at++) state = state.next(symbols.charCodeAt(at));
  return state;
}

export function literal(symbols: string, rest: GrammarState): GrammarState {
  if (!symbols) return rest;
  return {
    ending: symbols + rest.ending,
    isDecided: rest.isDecided,
    next: (symbol) => (symbol === symbols.charCodeAt(0) ? literal(symbols.slice(1), rest) : undefined),
  };
}

/** A state that is built when it is first read, which lets a grammar be recursive. */
export function deferred(ending: string, build: () => GrammarState): GrammarState {
  let state: GrammarState | undefined;
  return {
    ending,
    next(symbol) {
      state ??= build();
      return state.next(symbol);
    },
  };
}

/** Reads whatever any of the states reads. There must be at least one. */
export function either(states: readonly GrammarState[]): GrammarState {
  if (states.length === 1) return states[0]!;
  const distinct = [...new Set(states.flatMap((state) => (state instanceof Alternatives ? state.states : state)))];
  return distinct.length === 1 ? distinct[0]! : new Alternatives(distinct.slice(0, MAX_ALTERNATIVES));
}

class Alternatives implements GrammarState {
  constructor(readonly states: readonly GrammarState[]) {}

  get ending(): string {
    return shortest(this.states.map(({ ending }) => ending))!;
  }

  get textRoom(): number | undefined {
    const rooms = this.states.flatMap(({ textRoom }) => textRoom ?? []);
    return rooms.length > 0 ? Math.max(...rooms) : undefined;
  }

  get isReasoning(): boolean {
    return this.states.some(({ isReasoning }) => isReasoning);
  }

  next(symbol: number): GrammarState | undefined {
    const states: GrammarState[] = [];
    for (const state of this.states) {
      const next = state.next(symbol);
      if (next && states.push(next) === MAX_ALTERNATIVES) break;
    }
    return states.length > 0 ? either(states) : undefined;
  }
}

export interface Choice {
  readonly symbols: string;
}

/** Reads one of the choices, and then what `after` gives for it. An ending takes the first choice that still fits. */
export function oneOf<Item extends Choice>(
  choices: readonly Item[],
  after: (choice: Item) => GrammarState,
): GrammarState {
  const following = new Map<Item, GrammarState>();
  const restOf = (choice: Item): GrammarState => getOrCreate(following, choice, () => after(choice));

  function from(at: number, matching: readonly Item[]): GrammarState {
    const whole = matching.find(({ symbols }) => symbols.length === at);
    const longer = whole ? matching.filter(({ symbols }) => symbols.length > at) : matching;
    const [first] = longer;
    if (!first) return restOf(whole!);
    let bySymbol: Map<number, Item[]> | undefined;
    const state: GrammarState = {
      get ending() {
        return first.symbols.slice(at) + restOf(first).ending;
      },
      get isDecided() {
        return longer.length === 1 && restOf(first).isDecided;
      },
      next(symbol) {
        bySymbol ??= groupBy(longer, ({ symbols }) => symbols.charCodeAt(at));
        const left = bySymbol.get(symbol);
        return left && from(at + 1, left);
      },
    };
    return whole ? either([restOf(whole), state]) : state;
  }
  return from(0, choices);
}

export function shortestFirst<Item extends Choice>(choices: readonly Item[]): Item[] {
  return choices.toSorted((a, b) => a.symbols.length - b.symbols.length);
}

export function shortest(texts: readonly (string | undefined)[]): string | undefined {
  return texts.reduce(
    (best, text) => (text !== undefined && text.length < (best?.length ?? Infinity) ? text : best),
    undefined,
  );
}
