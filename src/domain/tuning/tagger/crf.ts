import type { Span } from "./words.ts";

/** A word has three scores for each field: for starting its span, for being in it, and for ending it. */
export const SCORES_PER_FIELD = 3;
const [START, INSIDE, END] = [0, 1, 2];

export function logAddExp(a: number, b: number): number {
  const gap = Math.abs(a - b);
  return gap < 20 ? Math.max(a, b) + Math.log1p(Math.exp(-gap)) : Math.max(a, b);
}

export interface LikelySpan extends Span {
  readonly probability: number;
}

/**
 * One field's linear-chain CRF over one text. A labelling is a set of spans that do not overlap, with at most one
 * unless the field is a list. Its score is the sum of its spans' scores, so the empty labelling scores 0. Each field
 * has its own chain, so fields may share words, and the cost is linear in the number of fields.
 */
export class FieldChain {
  private readonly length: number;
  /** In log space, the total weight of the labellings of the words before each index that a span may follow. */
  private readonly before: Float64Array;
  /** The same for the words from each index on, and the labellings that may follow a span. */
  private readonly after: Float64Array;
  /** The forward and backward weights of each word's being in a span. The word's inside score is in `forward`. */
  private readonly forward: Float64Array;
  private readonly backward: Float64Array;
  private readonly logTotal: number;

  /** `scores` is [words, width], and the field's scores are its columns from `column` on. */
  constructor(
    private readonly scores: Float32Array,
    private readonly width: number,
    private readonly column: number,
    isList: boolean,
  ) {
    const length = scores.length / width;
    this.length = length;
    this.before = new Float64Array(length + 1);
    this.after = new Float64Array(length + 1);
    this.forward = new Float64Array(length);
    this.backward = new Float64Array(length);
    let total = 0;
    let open = Number.NEGATIVE_INFINITY;
    for (let at = 0; at < length; at++) {
      open = this.score(at, INSIDE) + logAddExp(open, (this.before[at] as number) + this.score(at, START));
      this.forward[at] = open;
      total = logAddExp(total, open + this.score(at, END));
      if (isList) this.before[at + 1] = total;
    }
    this.logTotal = total;
    open = Number.NEGATIVE_INFINITY;
    for (let at = length - 1; at >= 0; at--) {
      const after = this.after[at + 1] as number;
      this.backward[at] = logAddExp(open, this.score(at, END) + after);
      open = (this.backward[at] as number) + this.score(at, INSIDE);
      if (isList) this.after[at] = logAddExp(after, this.score(at, START) + open);
    }
  }

  /**
   * Writes the gradient of the negative log likelihood, which is laid out as the scores are. With `"all"`, the right
   * labelling has all of `spans`. With `"any"`, it has one of them, and which one is left to the model.
   * That one may also be in another window of the text, where the right spans have the log weight `elsewhere`.
   */
  writeGradient(
    gradient: Float32Array,
    spans: readonly Span[],
    right: "all" | "any",
    elsewhere = Number.NEGATIVE_INFINITY,
  ): void {
    const { width, column } = this;
    for (let at = 0; at < this.length; at++) {
      const forward = (this.forward[at] as number) - this.logTotal;
      gradient[at * width + column + START] = this.startProbability(at);
      gradient[at * width + column + INSIDE] = Math.exp(forward + (this.backward[at] as number));
      gradient[at * width + column + END] = Math.exp(forward + this.score(at, END) + (this.after[at + 1] as number));
    }
    const subtract = (at: number, part: number, share: number): void => {
      const index = at * width + column + part;
      gradient[index] = (gradient[index] as number) - share;
    };
    const logRight = logAddExp(this.logWeight(spans), elsewhere);
    for (const span of spans) {
      const share = right === "all" ? 1 : Math.exp(this.spanScore(span) - logRight);
      subtract(span.first, START, share);
      subtract(span.last, END, share);
      for (let at = span.first; at <= span.last; at++) subtract(at, INSIDE, share);
    }
  }

  /** The log of the total weight of the labellings that have just one of these spans. */
  logWeight(spans: readonly Span[]): number {
    return spans.reduce((sum, span) => logAddExp(sum, this.spanScore(span)), Number.NEGATIVE_INFINITY);
  }

  /** The spans whose marginal probability is at least `floor`, in the order of the text. */
  likelySpans(floor: number): LikelySpan[] {
    const spans: LikelySpan[] = [];
    for (let first = 0; first < this.length; first++) {
      let open = (this.before[first] as number) + this.score(first, START) - this.logTotal;
      for (let last = first; last < this.length; last++) {
        open += this.score(last, INSIDE);
        if (!(Math.exp(open + (this.backward[last] as number)) >= floor)) break;
        const probability = Math.exp(open + this.score(last, END) + (this.after[last + 1] as number));
        if (probability >= floor) spans.push({ first, last, probability });
      }
    }
    return spans;
  }

  private startProbability(at: number): number {
    const opened = (this.before[at] as number) + this.score(at, START) + this.score(at, INSIDE);
    return Math.exp(opened + (this.backward[at] as number) - this.logTotal);
  }

  private spanScore({ first, last }: Span): number {
    let sum = this.score(first, START) + this.score(last, END);
    for (let at = first; at <= last; at++) sum += this.score(at, INSIDE);
    return sum;
  }

  private score(at: number, part: number): number {
    return this.scores[at * this.width + this.column + part] as number;
  }
}
