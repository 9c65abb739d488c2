import type { TraceRequest } from "../../../domain/analysis/inspected-model.ts";
import type { ModelStructure } from "../../../domain/analysis/model-structure.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import { inRounds } from "./edit-layer.ts";
import { HookLayout } from "./hook-layout.ts";
import { withoutBlock } from "./model-structure.ts";

/** Everything that determines an inspection graph. Hooks are in forward order, so equal plans have equal JSON. */
export interface TracePlan {
  readonly read: readonly string[];
  /** The number of edit layers at each edited hook. */
  readonly editLayers: Readonly<Record<string, number>>;
  readonly projects: boolean;
  readonly logits: boolean;
  readonly seeded: readonly string[];
  readonly differentiated: readonly string[];
  readonly frozen: readonly string[];
  /** Whether requests for the same text share one forward pass for their backward passes. */
  readonly sharesForward: boolean;
}

/** Returns a key that is equal for trace requests that can share a plan. */
export function kindOf({ backward }: TraceRequest): string {
  return backward ? `backward ${backward.frozen?.toSorted() ?? ""}` : "forward";
}

export function planFor({ hooks }: ModelStructure, requests: readonly TraceRequest[]): TracePlan {
  const names = Object.keys(hooks);
  const union = (of: (request: TraceRequest) => readonly string[] | undefined): string[] => {
    const wanted = new Set(requests.flatMap((request) => of(request) ?? []));
    return names.filter((name) => wanted.has(name));
  };

  // An unused edit layer is nearly free, so every block gets one and a sweep over layers compiles once. The exception
  // is hook_result, which is expensive to compute at all.
  const scopeOf = (hook: string): string => (hook.endsWith("hook_result") ? hook : withoutBlock(hook));
  const rounds = new Map<string, number>();
  for (const { edits = [] } of requests) {
    for (const hook of new Set(edits.map((edit) => edit.hook))) {
      const own = edits.filter((edit) => edit.hook === hook);
      rounds.set(scopeOf(hook), Math.max(rounds.get(scopeOf(hook)) ?? 0, inRounds(own).length));
    }
  }
  const edited = names.filter((name) => rounds.has(scopeOf(name)));
  const differentiated = union(({ backward }) => backward?.of);
  const repeats = (): boolean => new Set(requests.map(({ tokens }) => tokens.join())).size < requests.length;

  return {
    read: union(({ read }) => read),
    editLayers: Object.fromEntries(edited.map((name) => [name, rounds.get(scopeOf(name))!])),
    projects: requests.some(({ edits }) => edits?.some(({ type }) => type === "project_out")),
    logits: requests.some(({ logits }) => logits),
    seeded: union(({ backward }) => Object.keys(backward?.seeds ?? {})),
    differentiated,
    frozen: union(({ backward }) => backward?.frozen),
    sharesForward: differentiated.length > 0 && edited.length === 0 && repeats(),
  };
}

export interface BatchLimits {
  /** The most tokens in one batch, including padding. A longer text gets a batch of its own. */
  readonly tokens: number;
  readonly bytes: number;
}

/** The attention matrices that the running block holds: scores, masked scores and the pattern. */
const WORKING_SQUARES = 3;

/** Batches requests longest first, which reduces padding and refuses an oversized text before any work is done. */
export function inBatches<P extends TraceRequest>(
  requests: readonly P[],
  structure: ModelStructure,
  plan: TracePlan,
  room: BatchLimits,
): P[][] {
  const sorted = requests.toSorted((a, b) => b.tokens.length - a.tokens.length);
  const batches: P[][] = [];
  for (let start = 0; start < sorted.length; start += batches.at(-1)!.length) {
    const { length } = sorted[start]!.tokens;
    const bytes = bytesFor(structure, plan, length);
    if (bytes > room.bytes) {
      const [needed, free] = [bytes, room.bytes].map((count) => `${(count / 1e9).toFixed(2)} GB`);
      const message = `Inspecting a text of ${length} tokens takes about ${needed}, and the engine has ${free} for it. Use a shorter text or fewer hooks.`;
      throw new TunesmithError("too_large", message);
    }
    const count = Math.max(1, Math.floor(Math.min(room.tokens / length, room.bytes / bytes)));
    batches.push(sorted.slice(start, start + count));
  }
  return batches;
}

/** The memory that a text needs beyond a training pass: full attention patterns, and the hooks fed or returned. */
function bytesFor({ hooks, heads, layers }: ModelStructure, plan: TracePlan, length: number): number {
  const squares = WORKING_SQUARES + (plan.differentiated.length > 0 ? layers : 0);
  const held = [...plan.read, ...plan.seeded, ...plan.differentiated, ...Object.keys(plan.editLayers)];
  const numbers = held.reduce((sum, name) => sum + new HookLayout(hooks[name]!, length).size, 0);
  return Float32Array.BYTES_PER_ELEMENT * (squares * heads * length ** 2 + numbers);
}
