import { isUtf8 } from "node:buffer";
import { spellingPattern, type Tokenizer } from "../../../domain/chat/tokens.ts";
import { range } from "../../../domain/collections.ts";
import { bytesOf, type GrammarState } from "./state.ts";

const BYTES = 256;

/** A model's tokens as runs of grammar symbols. A control token is a symbol of its own, so no text can stand for it. */
export class Vocabulary {
  /** The symbols of each token. They are empty for an id that the tokenizer does not have. */
  readonly symbols: readonly string[];
  private readonly controlSymbols: ReadonlyMap<string, string>;
  private readonly controlToken: RegExp;
  /** The characters in each token that a JSON string takes as it is, and 0 for any other token. */
  private readonly plainLengths: Uint32Array;
  /** Token ids in the order of their symbols. Tokens with a common start are adjacent, so each list is a trie. */
  private readonly sorted: readonly number[];
  private readonly sortedNotPlain: readonly number[];
  private readonly singleSymbols: ReadonlySet<string>;

  /** `size` is the width of the model's output, which can differ from the size of the tokenizer. */
  constructor(tokenizer: Tokenizer, size: number) {
    const controls = [...tokenizer.controlTokens];
    this.controlSymbols = new Map(controls.map(([text], i) => [text, String.fromCharCode(BYTES + i)]));
    this.controlToken = new RegExp(`(${spellingPattern(this.controlSymbols.keys()).source})`);
    const byId = new Map(controls.map(([text, id]) => [id, this.controlSymbols.get(text)!]));
    const symbols = range(size).map((id) => byId.get(id) ?? Buffer.from(tokenizer.bytesOf(id)).toString("latin1"));
    this.symbols = symbols;
    this.plainLengths = Uint32Array.from(symbols, plainLength);
    this.sorted = range(size)
      .filter((id) => symbols[id])
      .sort((a, b) => (symbols[a]! < symbols[b]! ? -1 : symbols[a] === symbols[b] ? 0 : 1));
    this.sortedNotPlain = this.sorted.filter((id) => this.plainLengths[id] === 0);
    this.singleSymbols = new Set(symbols.filter(({ length }) => length === 1));
  }

  /** Converts text from a chat format, in which control tokens stand for themselves. */
  symbolsOf(text: string): string {
    return text
      .split(this.controlToken)
      .map((part) => this.controlSymbols.get(part) ?? bytesOf(part))
      .join("");
  }

  /** The tokens that the grammar allows next. Inside free text, nearly all are, and their length alone decides. */
  allowedAfter(state: GrammarState): number[] {
    const room = state.textRoom ?? 0;
    const ids = room > 0 ? this.sortedNotPlain : this.sorted;
    const allowed: number[] = [];
    const visit = (state: GrammarState, depth: number, from: number, to: number): void => {
      for (let start = from; start < to; ) {
        const symbol = this.symbolAt(ids[start]!, depth);
        const end = this.firstAbove(symbol, ids, depth, start, to);
        const next = symbol < 0 ? undefined : state.next(symbol);
        if (symbol < 0) allowed.push(...ids.slice(start, end));
        else if (next) visit(next, depth + 1, start, end);
        start = end;
      }
    };
    visit(state, 0, 0, ids.length);
    for (let id = 0; room > 0 && id < this.plainLengths.length; id++) {
      if (this.plainLengths[id]! > 0 && this.plainLengths[id]! <= room) allowed.push(id);
    }
    return allowed;
  }

  /** Whether `symbols` can be written in at most `count` tokens. */
  fitsIn(symbols: string, count: number): boolean {
    if (symbols.length <= count && [...symbols].every((symbol) => this.singleSymbols.has(symbol))) return true;
    return (this.fewestTokens(symbols)?.length ?? Infinity) <= count;
  }

  /** The fewest tokens that write `symbols`, or undefined if the vocabulary cannot write them. */
  fewestTokens(symbols: string): number[] | undefined {
    const { sorted } = this;
    // For each position, how many tokens write the symbols from there on, and the first of those tokens.
    const counts = new Float64Array(symbols.length + 1).fill(Infinity, 0, -1);
    const firsts = new Uint32Array(symbols.length);
    for (let at = symbols.length - 1; at >= 0; at--) {
      for (let depth = 0, from = 0, to = sorted.length; from < to && at + depth < symbols.length; depth++) {
        const symbol = symbols.charCodeAt(at + depth);
        from = this.firstAbove(symbol - 1, sorted, depth, from, to);
        to = this.firstAbove(symbol, sorted, depth, from, to);
        const count = counts[at + depth + 1]! + 1;
        if (from === to || this.symbols[sorted[from]!]!.length > depth + 1 || count > counts[at]!) continue;
        counts[at] = count;
        firsts[at] = sorted[from]!;
      }
    }
    if (counts[0] === Infinity) return undefined;
    const tokens: number[] = [];
    for (let at = 0; at < symbols.length; at += this.symbols[firsts[at]!]!.length) tokens.push(firsts[at]!);
    return tokens;
  }

  /** A token's symbol at `depth`, or -1 past its end. */
  private symbolAt(id: number, depth: number): number {
    const symbols = this.symbols[id]!;
    return depth < symbols.length ? symbols.charCodeAt(depth) : -1;
  }

  /** Among tokens that agree before `depth`, finds the first whose symbol there is above `symbol`. */
  private firstAbove(symbol: number, ids: readonly number[], depth: number, from: number, to: number): number {
    let [low, high] = [from, to];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.symbolAt(ids[middle]!, depth) > symbol) high = middle;
      else low = middle + 1;
    }
    return low;
  }
}

function plainLength(symbols: string): number {
  if (/[^ -\xff]|["\\]/.test(symbols)) return 0;
  if (!/[\x80-\xff]/.test(symbols)) return symbols.length;
  return isUtf8(Buffer.from(symbols, "latin1")) ? symbols.replace(/[\x80-\xbf]/g, "").length : 0;
}
