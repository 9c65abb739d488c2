import type { Tokens } from "../../../domain/chat/tokens.ts";
import { type FloatArray, floats, rowOf } from "../graph/tensor.ts";
import type { PackedTokens } from "../layers/packed-inputs.ts";
import type { PrefillStates } from "./recurrent-passes.ts";
import type { RecurrentState } from "./state-cache.ts";

/** A node of the prefix tree: one token, following the tokens of its ancestors. */
interface PrefixNode {
  readonly token: number;
  readonly position: number;
  readonly parent: PrefixNode | undefined;
  readonly children: Map<number, PrefixNode>;
  /** The token's cache row (keys and values), once it has been computed. */
  row?: Float32Array;
  /** The recurrent state after the token, at the few tokens that keep one. */
  state?: RecurrentState;
}

/** What decoding needs in order to continue a prompt. */
export interface CachedPrefix {
  readonly rows: Float32Array[];
  readonly state: RecurrentState | undefined;
}

export interface PrefixCacheLimits {
  readonly rowLength: number;
  /** The most tokens that stay cached between calls. */
  readonly capacity: number;
  /** The most recurrent states that stay cached, and that one pass returns. It is 0 for a model that has none. */
  readonly states: number;
  /** The most tokens computed in one prefill pass. */
  readonly passTokens: number;
}

/**
 * A prefix tree of recent prompts, so that a shared prefix is computed once, within and across batches.
 *
 * A recurrent state is too large to keep for every token. One is kept where a prompt or a pass ends and where prompts
 * part, and a prompt is computed from the last of them that it reaches.
 */
export class PrefixCache {
  private readonly roots = new Map<number, PrefixNode>();
  /** All nodes, least recently used first. A parent is touched after its children, so the first is always a leaf. */
  private readonly recency = new Set<PrefixNode>();
  /** The nodes that have a state or are about to get one, in the order in which they will lose it. */
  private readonly stateful = new Set<PrefixNode>();

  constructor(
    private readonly limits: PrefixCacheLimits,
    private readonly prefill: (
      packed: PackedTokens,
      past: FloatArray,
      states: PrefillStates,
    ) => Promise<{ rows: FloatArray; states: RecurrentState[] }>,
  ) {}

  /** Returns what is cached of each prompt, after computing what was not. Calls must not overlap. */
  async read(prompts: readonly Tokens[]): Promise<CachedPrefix[]> {
    const paths = prompts.map((prompt) => this.pathOf(prompt));
    const isRecurrent = this.limits.states > 0;
    const lastKnown = paths.map((path) => path.findLastIndex(({ row, state }) => (isRecurrent ? state : row)));
    const missing = [...new Set(paths.flatMap((path, i) => path.slice(lastKnown[i]! + 1)))];
    const ends = new Set(paths.map((path) => path.at(-1)));

    const wanted = new Set(isRecurrent ? missing.filter((node) => ends.has(node) || node.children.size > 1) : []);
    const passes = this.inPasses(missing, wanted);
    if (isRecurrent) {
      const resumed = paths.flatMap((path, i) => path[lastKnown[i]!] ?? []);
      this.markStates([...resumed, ...wanted, ...passes.map((pass) => pass.at(-1)!)], paths);
    }
    while (passes.length > 0) {
      await this.compute(passes.shift()!);
      if (isRecurrent) this.evictStates(new Set([...ends, ...passes.flat().map(({ parent }) => parent)]));
    }
    const found = paths.map((path) => ({ rows: path.map(({ row }) => row!), state: path.at(-1)?.state }));
    this.evictTokens();
    this.evictStates(new Set());
    return found;
  }

  private pathOf(prompt: Tokens): PrefixNode[] {
    let parent: PrefixNode | undefined;
    const path = prompt.map((token, position) => {
      const siblings = parent?.children ?? this.roots;
      if (!siblings.has(token)) siblings.set(token, { token, position, parent, children: new Map() });
      parent = siblings.get(token)!;
      return parent;
    });
    for (const prefix of path.toReversed()) {
      this.recency.delete(prefix);
      this.recency.add(prefix);
    }
    return path;
  }

  private inPasses(nodes: readonly PrefixNode[], wanted: ReadonlySet<PrefixNode>): PrefixNode[][] {
    const passes: PrefixNode[][] = [];
    let [tokens, states] = [0, 0];
    for (const node of nodes) {
      if (tokens === 0) passes.push([]);
      passes.at(-1)!.push(node);
      const isFull = ++tokens === this.limits.passTokens || (wanted.has(node) && ++states === this.limits.states);
      if (isFull) [tokens, states] = [0, 0];
    }
    return passes;
  }

  /** Marks states as just used. Those that save these prompts the most tokens, such as a system prompt's, stay longest. */
  private markStates(nodes: readonly PrefixNode[], paths: readonly PrefixNode[][]): void {
    const saved = (node: PrefixNode): number =>
      (node.position + 1) * paths.filter((path) => path[node.position] === node).length;
    const ranked = [...new Set(nodes)]
      .map((node) => ({ node, tokens: saved(node) }))
      .sort((a, b) => a.tokens - b.tokens);
    for (const { node } of ranked) {
      this.stateful.delete(node);
      this.stateful.add(node);
    }
  }

  /** Computes the rows and wanted states of prompt tokens. Each one's parent must be cached already, or come earlier. */
  private async compute(fresh: readonly PrefixNode[]): Promise<void> {
    const inPass = new Set(fresh);
    const cached = new Set<PrefixNode>();
    for (let { parent } of fresh) {
      for (; parent && !inPass.has(parent) && !cached.has(parent); parent = parent.parent) cached.add(parent);
    }

    const { rowLength } = this.limits;
    const past = floats(new Float32Array(cached.size * rowLength), [cached.size, rowLength]);
    for (const [i, { row }] of [...cached].entries()) rowOf(past, i).set(row!);

    const all = [...cached, ...fresh];
    const indexOf = new Map<PrefixNode | undefined, number>(all.map((prefix, i) => [prefix, i]));
    const packed = {
      tokens: fresh.map(({ token }) => token),
      positions: fresh.map(({ position }) => position),
      parents: all.map(({ parent }) => indexOf.get(parent) ?? -1),
      cached: cached.size,
    };
    const known = new Map<number, RecurrentState>();
    for (const { parent } of fresh)
      if (parent?.state && cached.has(parent)) known.set(indexOf.get(parent)!, parent.state);
    const wanted = [...fresh.keys()].filter((i) => this.stateful.has(fresh[i]!));
    const { rows, states } = await this.prefill(packed, past, { known, wanted });
    for (const [i, token] of wanted.entries()) fresh[token]!.state = states[i];
    // Each row is copied, because a view would keep the whole pass's output in memory.
    for (const [i, prefix] of fresh.entries()) prefix.row = rowOf(rows, i).slice();
  }

  /** Drops the states beyond the limit, not counting those that are still `needed`. */
  private evictStates(needed: ReadonlySet<PrefixNode | undefined>): void {
    const spare = [...this.stateful].filter((node) => node.state && !needed.has(node));
    for (const node of spare.slice(0, -this.limits.states)) {
      node.state = undefined;
      this.stateful.delete(node);
    }
  }

  private evictTokens(): void {
    for (const leaf of this.recency) {
      if (this.recency.size <= this.limits.capacity) return;
      this.recency.delete(leaf);
      this.stateful.delete(leaf);
      (leaf.parent?.children ?? this.roots).delete(leaf.token);
    }
  }
}
