import type { Tokens } from "../../../domain/chat/tokens.ts";
import { type FloatArray, floats, rowOf } from "../graph/tensor.ts";
import type { PackedTokens } from "../layers/packed-inputs.ts";

/** A node of the prefix tree: one token, following the tokens of its ancestors. */
interface PrefixNode {
  readonly token: number;
  readonly position: number;
  readonly parent: PrefixNode | undefined;
  readonly children: Map<number, PrefixNode>;
  /** The token's cache row (keys, values and convolution inputs), once it has been computed. */
  row?: Float32Array;
}

export interface PrefixCacheLimits {
  readonly rowLength: number;
  /** The most tokens that stay cached between calls. */
  readonly capacity: number;
  /** The most tokens computed in one prefill pass. */
  readonly passTokens: number;
}

/** A prefix tree of recent prompts, so that a shared prefix is computed once, within and across batches. */
export class PrefixCache {
  private readonly roots = new Map<number, PrefixNode>();
  /** All nodes, least recently used first. A parent is touched after its children, so the first is always a leaf. */
  private readonly recency = new Set<PrefixNode>();

  constructor(
    private readonly limits: PrefixCacheLimits,
    private readonly prefill: (packed: PackedTokens, past: FloatArray) => Promise<FloatArray>,
  ) {}

  /** Returns the cache row of every token of every prompt. Calls must not overlap. */
  async read(prompts: readonly Tokens[]): Promise<Float32Array[][]> {
    const paths = prompts.map((prompt) => this.pathOf(prompt));
    const missing = [...new Set(paths.flat())].filter(({ row }) => !row);
    for (let start = 0; start < missing.length; start += this.limits.passTokens) {
      await this.compute(missing.slice(start, start + this.limits.passTokens));
    }
    this.evict();
    return paths.map((path) => path.map(({ row }) => row!));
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

  /** Computes the KV cache of new prompt tokens. Each token's parent must be cached already, or come earlier. */
  private async compute(fresh: readonly PrefixNode[]): Promise<void> {
    const cached = new Set<PrefixNode>();
    for (let { parent } of fresh) for (; parent?.row && !cached.has(parent); parent = parent.parent) cached.add(parent);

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
    const rows = await this.prefill(packed, past);
    // Each row is copied, because a view would keep the whole pass's output in memory.
    for (const [i, prefix] of fresh.entries()) prefix.row = rowOf(rows, i).slice();
  }

  private evict(): void {
    for (const leaf of this.recency) {
      if (this.recency.size <= this.limits.capacity) return;
      this.recency.delete(leaf);
      (leaf.parent?.children ?? this.roots).delete(leaf.token);
    }
  }
}
