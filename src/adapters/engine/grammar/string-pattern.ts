import { getOrCreate } from "../../../domain/collections.ts";
import { type CharacterSet, LAST_CODE_POINT, type PatternNode, SURROGATES } from "./read-pattern.ts";
import { bytesOf } from "./state.ts";

/** The characters that fill in a string when the model cannot choose them, most wanted first. */
const FILLERS = Array.from("a0A- ", (character) => character.charCodeAt(0));
const NOWHERE = -1;

/** The rest of a string, as the bytes between its quotes and as a number of characters. */
interface Completion {
  readonly symbols: string;
  readonly length: number;
}

/**
 * The strings that match all of some patterns, as a deterministic automaton whose states are numbered from 0. Code
 * points that every pattern treats alike form a class.
 */
export class StringPattern {
  /** The first code point of each range, and the range's class. Surrogates have none. */
  private readonly ranges: { readonly first: number; readonly class: number }[] = [];
  /** For each class, the character that stands for it. */
  private readonly samples: number[] = [];
  /** For each state and class, the next state. */
  private readonly moves: number[][] = [];
  private readonly accepting: boolean[] = [];
  /** For each number of characters that a string still needs, the shortest completion from each state. */
  private readonly completions: (Completion | undefined)[][] = [];

  constructor(
    patterns: readonly PatternNode[],
    minLength: number,
    private readonly spend: (steps: number) => void,
  ) {
    this.findClasses(patterns);
    this.findStates(patterns);
    this.findCompletions(minLength);
  }

  accepts(state: number): boolean {
    return this.accepting[state]!;
  }

  /** The shortest way to finish from `state` with at least `needed` more characters. */
  completion(state: number, needed: number): Completion | undefined {
    return this.completions[Math.max(0, needed)]![state];
  }

  /** The lowest character from `first` to `last` that leads from `state` to a state that `isUsable`, and that state. */
  firstMove(
    state: number,
    [first, last]: CharacterSet[number],
    isUsable: (next: number) => boolean,
  ): { character: number; next: number } | undefined {
    const { ranges } = this;
    for (let at = this.rangeOf(first); first <= last && at < ranges.length && ranges[at]!.first <= last; at++) {
      const next = this.moves[state]![ranges[at]!.class] ?? NOWHERE;
      if (next !== NOWHERE && isUsable(next)) return { character: Math.max(first, ranges[at]!.first), next };
    }
    return undefined;
  }

  private rangeOf(character: number): number {
    let [low, high] = [0, this.ranges.length - 1];
    while (low < high) {
      const middle = (low + high + 1) >>> 1;
      if (this.ranges[middle]!.first <= character) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  private findClasses(patterns: readonly PatternNode[]): void {
    const sets = [
      ...new Set(
        [...this.reachable(patterns, () => true)].flatMap(({ characters }) => (characters ? [characters] : [])),
      ),
    ];
    const bounds = sets.flat().flatMap(([first, last]) => [first, last + 1]);
    const firsts = new Set([0, SURROGATES.first, SURROGATES.last + 1, LAST_CODE_POINT + 1, ...FILLERS, ...bounds]);
    const classes = new Map<string, number>();
    const classOf = (character: number): number => {
      if (character > LAST_CODE_POINT || (character >= SURROGATES.first && character <= SURROGATES.last))
        return NOWHERE;
      const membership = sets.map((set) => Number(this.has(set, character))).join("");
      return getOrCreate(classes, membership, () => this.samples.push(character) - 1);
    };
    FILLERS.forEach(classOf);
    for (const first of [...firsts].sort((a, b) => a - b)) this.ranges.push({ first, class: classOf(first) });
  }

  /** The subset construction, for all the patterns at once. */
  private findStates(patterns: readonly PatternNode[]): void {
    const states = [patterns.map((start) => [start])];
    const numbers = new Map<string, number>();
    for (const [state, places] of states.entries()) {
      const passing = (anchors: string) => (node: PatternNode) =>
        !node.characters && (anchors + (state === 0 ? "^" : "")).includes(node.anchor ?? "");
      const hasMatched = (nodes: PatternNode[]): boolean =>
        [...this.reachable(nodes, passing("$"))].some(({ next }) => next.length === 0);
      this.accepting.push(places.every(hasMatched));
      const readers = places.map((nodes) => [...this.reachable(nodes, passing(""))].filter((node) => node.characters));
      const moves = this.samples.map((sample) => {
        const next = readers.map((nodes) => [
          ...new Set(nodes.flatMap((node) => (this.has(node.characters!, sample) ? node.next : []))),
        ]);
        if (next.some(({ length }) => length === 0)) return NOWHERE;
        const key = next
          .flatMap((nodes) => nodes.map(({ id }) => id))
          .sort()
          .join();
        return getOrCreate(numbers, key, () => states.push(next) - 1);
      });
      this.moves.push(moves);
    }
  }

  private findCompletions(minLength: number): void {
    const spellings = this.samples.map((sample) => bytesOf(JSON.stringify(String.fromCodePoint(sample)).slice(1, -1)));
    const prefixed = (kind: number, { symbols, length }: Completion): Completion => ({
      symbols: spellings[kind] + symbols,
      length: length + 1,
    });

    // A search backwards from the accepting states, breadth first.
    const arrivals = this.moves.map((): [from: number, kind: number][] => []);
    for (const [from, moves] of this.moves.entries())
      for (const [kind, to] of moves.entries()) arrivals[to]?.push([from, kind]);
    const shortest = this.accepting.map((accepts) => (accepts ? { symbols: "", length: 0 } : undefined));
    const found = [...shortest.keys()].filter((state) => shortest[state]);
    for (const state of found) {
      for (const [from, kind] of arrivals[state]!) {
        if (shortest[from]) continue;
        shortest[from] = prefixed(kind, shortest[state]!);
        found.push(from);
      }
    }
    this.completions.push(shortest);

    this.spend(minLength * this.moves.length * this.samples.length);
    for (let needed = 1; needed <= minLength; needed++) {
      const after = this.completions[needed - 1]!;
      const longer = this.moves.map((moves) => {
        const lengths = moves.map((to) => after[to]?.length ?? Infinity);
        const kind = lengths.indexOf(Math.min(...lengths));
        const rest = after[moves[kind]!];
        return rest && prefixed(kind, rest);
      });
      this.completions.push(longer);
    }
  }

  /** The nodes, and all that follow those of them that can be passed. */
  private reachable(nodes: readonly PatternNode[], canPass: (node: PatternNode) => boolean): Set<PatternNode> {
    const found = new Set(nodes);
    for (const node of found) if (canPass(node)) for (const next of node.next) found.add(next);
    this.spend(found.size);
    return found;
  }

  private has(set: CharacterSet, character: number): boolean {
    this.spend(1 + set.length / 50);
    return set.some(([first, last]) => first <= character && character <= last);
  }
}
