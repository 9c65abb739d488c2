import type { ReplyGrammar } from "./reply-grammar.ts";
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

  constructor(
    private readonly grammar: ReplyGrammar,
    private tokensLeft: number,
  ) {
    this.state = grammar.start;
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
    this.recent = (this.recent + vocabulary.symbols[token]).slice(-RECENT_SYMBOLS);
    this.tokensLeft--;
    return token;
  }

  /** If the answer is decided, completes the reply and returns the added tokens, which need no forward pass. */
  finishIfDecided(): number[] {
    if (!this.state.isDecided) return [];
    const tokens = this.grammar.vocabulary.fewestTokens(this.state.ending)!;
    this.state = END;
    return tokens;
  }

  private pickAllowed(pick: (allowed: readonly number[]) => number): number | undefined {
    const { vocabulary, startWithoutReasoning } = this.grammar;
    // A model that does not start to reason by itself is not led to.
    const allowed = vocabulary.allowedAfter(this.recent ? this.state : startWithoutReasoning);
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
    const completes = (text: string): boolean =>
      (this.recent + symbols).includes(text, this.recent.length - text.length + 1);
    return texts.some(completes) ? undefined : advance(this.state, symbols);
  }
}
