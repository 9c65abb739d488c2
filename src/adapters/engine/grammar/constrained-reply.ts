import { range } from "../../../domain/collections.ts";
import { type ReplyGrammar, THINK_CLOSE, THINK_OPEN } from "./reply-grammar.ts";
import { advance, END, type GrammarState, literal } from "./state.ts";

/** Enough of the reply's end to hold the start of any banned text. */
const RECENT_SYMBOLS = 32;

/** Keeps one rollout within its grammar. At every step, the reply can still be finished in the tokens that are left. */
export class ConstrainedReply {
  /** Whether the answer was ended against the model's choice, because the tokens ran out. */
  closedEarly = false;
  private state: GrammarState;
  /** Tokens that come next, whatever the model prefers. */
  private forced: number[] = [];
  private recent = "";
  /** Set while the reply is still free text, which the grammar does not read. */
  private free: { readonly tag: string; readonly isBanned: boolean; isReasoning: boolean } | undefined;

  constructor(
    private readonly grammar: ReplyGrammar,
    private tokensLeft: number,
  ) {
    const { start, freeUntil } = grammar;
    this.state = start;
    this.free = freeUntil && { ...freeUntil, isReasoning: freeUntil.startsInReasoning };
  }

  /** Until the grammar has begun, the reply ends at its stops, like one without a constraint. */
  get hasBegun(): boolean {
    return this.free === undefined;
  }

  get isComplete(): boolean {
    return this.state.ending === "";
  }

  /**
   * Adds a token and returns it. That is `preferred` if the grammar allows it, so a model that writes a valid reply by
   * itself is not affected, and no mask is computed. Otherwise `pick` returns the index of one of the allowed tokens.
   */
  write(preferred: number, pick: (allowed: readonly number[]) => number): number {
    const { vocabulary, answerTokens, endOfReasoning } = this.grammar;
    const freeToken = this.writeFreely(preferred, pick);
    if (freeToken !== undefined) return this.record(freeToken);
    if (this.forced.length === 0 && this.state.isReasoning && this.tokensLeft <= answerTokens) {
      this.forced = [...endOfReasoning];
    }
    const token = this.forced.shift() ?? (this.after(preferred) ? preferred : this.pickAllowed(pick));
    const next = token === undefined ? undefined : advance(this.state, vocabulary.symbols[token]!);
    if (token === undefined || !next || !vocabulary.fitsIn(next.ending, this.tokensLeft - 1)) {
      this.closedEarly ||= !this.state.isDecided;
      this.forced = vocabulary.fewestTokens(this.state.ending)!;
      this.state = literal(this.state.ending, END);
      return this.write(preferred, pick);
    }
    this.state = next;
    return this.record(token);
  }

  /** If the answer is decided, completes the reply and returns the added tokens, which need no forward pass. */
  finishIfDecided(): number[] {
    if (!this.state.isDecided) return [];
    const tokens = this.grammar.vocabulary.fewestTokens(this.state.ending)!;
    this.state = END;
    return tokens;
  }

  private record(token: number): number {
    this.recent = (this.recent + this.grammar.vocabulary.symbols[token]).slice(-RECENT_SYMBOLS);
    this.tokensLeft--;
    return token;
  }

  /**
   * Returns the next token of free text. Returns undefined once the grammar has begun, which it does when `preferred`
   * completes its tag and there is room to finish.
   */
  private writeFreely(preferred: number, pick: (allowed: readonly number[]) => number): number | undefined {
    const { free, recent } = this;
    if (!free) return undefined;
    const { vocabulary, start } = this.grammar;
    if (this.completed(vocabulary.symbolsOf(THINK_OPEN), preferred) >= 0) free.isReasoning = true;
    if (this.completed(vocabulary.symbolsOf(THINK_CLOSE), preferred) >= 0) free.isReasoning = false;
    const at = free.isReasoning ? -1 : this.completed(free.tag, preferred);
    if (at < 0) return preferred;
    if (free.isBanned) {
      const others = range(vocabulary.symbols.length).filter((token) => this.completed(free.tag, token) < 0);
      return others[pick(others)];
    }
    const beforeTag = vocabulary.symbols[preferred]!.slice(0, Math.max(0, at - recent.length));
    const state = advance(literal(beforeTag, start), recent.slice(at))!;
    if (!vocabulary.fitsIn(state.ending, this.tokensLeft)) return preferred;
    this.state = state;
    this.free = undefined;
    return undefined;
  }

  /** If `token` would complete `symbols`, where they start, counted from the start of `recent`. Otherwise -1. */
  private completed(symbols: string, token: number): number {
    const text = this.recent + this.grammar.vocabulary.symbols[token];
    return text.indexOf(symbols, this.recent.length - symbols.length + 1);
  }

  private pickAllowed(pick: (allowed: readonly number[]) => number): number | undefined {
    const { vocabulary, start, startWithoutReasoning } = this.grammar;
    // A model that does not start to reason by itself is not led to.
    const allowed = vocabulary.allowedAfter(this.state === start ? startWithoutReasoning : this.state);
    while (allowed.length > 0) {
      const [token] = allowed.splice(pick(allowed), 1);
      if (this.after(token!)) return token;
    }
    return undefined;
  }

  private after(token: number): GrammarState | undefined {
    const { vocabulary, banned } = this.grammar;
    const symbols = vocabulary.symbols[token];
    if (!symbols) return undefined;
    const texts = this.state.isReasoning
      ? banned.inReasoning
      : this.state.textRoom === undefined
        ? []
        : banned.inAnswer;
    return texts.some((text) => this.completed(text, token) >= 0) ? undefined : advance(this.state, symbols);
  }
}
