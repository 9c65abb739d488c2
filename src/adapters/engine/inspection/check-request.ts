import type { ActivationEdit, TraceRequest } from "../../../domain/analysis/inspected-model.ts";
import type { ModelStructure } from "../../../domain/analysis/model-structure.ts";
import type { NdArray } from "../../../domain/analysis/nd-array.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import { sizeOf } from "../graph/tensor.ts";
import { HookLayout } from "./hook-layout.ts";
import { withoutBlock } from "./model-structure.ts";

/** Validates a trace request, except its input tokens. A kernel would report these errors obscurely or not at all. */
export function checkTraceRequest(
  structure: ModelStructure,
  { tokens, read = [], edits = [], logits, backward }: TraceRequest,
): void {
  const layoutOf = (hook: string): HookLayout => {
    if (!Object.hasOwn(structure.hooks, hook)) refuse(unknownHook(structure, hook));
    return new HookLayout(structure.hooks[hook]!, tokens.length);
  };
  for (const hook of [...read, ...(backward?.of ?? []), ...(backward?.frozen ?? [])]) layoutOf(hook);
  for (const edit of edits) checkEdit(edit, layoutOf(edit.hook));
  for (const [hook, seed] of Object.entries(backward?.seeds ?? {})) {
    checkShape(`The seed at ${hook}`, seed, [layoutOf(hook).dims]);
  }
  checkPositions("Logits are asked for at", logits?.positions, tokens.length);
  checkTokenIds(structure, logits?.tokens ?? []);
}

export function checkTokenIds({ vocabulary }: ModelStructure, tokens: readonly number[]): void {
  const stray = outside(tokens, 0, vocabulary);
  if (stray !== undefined) refuse(`The token ${stray} has no logit: the model's ids run from 0 to ${vocabulary - 1}.`);
}

export function checkShape(label: string, { data, dims }: NdArray, allowed: readonly (readonly number[])[]): void {
  const shown = (shape: readonly number[]): string => `[${shape.join(", ")}]`;
  const wanted = new Set(allowed.map(shown));
  if (!wanted.has(shown(dims))) refuse(`${label} has the shape ${shown(dims)}, and needs ${[...wanted].join(" or ")}.`);
  if (data.length !== sizeOf(dims)) refuse(`${label} has ${data.length} numbers for the shape ${shown(dims)}.`);
}

function checkEdit(edit: ActivationEdit, { dims, length, heads, lineWidth, square }: HookLayout): void {
  const label = `An edit of ${edit.hook}`;
  checkPositions(`${label} is at`, edit.positions, length);
  const hasHeads = dims.length === 3;
  if (edit.heads && !hasHeads) refuse(`${label} names heads, and that hook has none. Try attn.hook_z.`);
  const stray = outside(edit.heads, 0, heads);
  if (stray !== undefined) refuse(`${label} names head ${stray}, and that hook's heads run from 0 to ${heads - 1}.`);

  const onePosition = hasHeads ? [heads, lineWidth] : [lineWidth];
  if (edit.type === "replace") checkShape(label, edit.values, [dims]);
  if (edit.type === "add") checkShape(label, edit.values, [dims, onePosition]);
  if (edit.type === "project_out") {
    if (square) refuse(`${label} projects out a direction, and that hook has no channels.`);
    checkShape(`The direction to project out of ${edit.hook}`, edit.direction, [onePosition, [lineWidth]]);
  }
}

function checkPositions(label: string, positions: readonly number[] | undefined, length: number): void {
  const stray = outside(positions, -length, length);
  if (stray !== undefined) refuse(`${label} position ${stray}, and the text's positions run from 0 to ${length - 1}.`);
}

function outside(values: readonly number[] | undefined, from: number, to: number): number | undefined {
  return values?.find((value) => !Number.isInteger(value) || value < from || value >= to);
}

function unknownHook({ hooks }: ModelStructure, hook: string): string {
  const names = Object.keys(hooks);
  const blocks = names
    .filter((name) => withoutBlock(name) === withoutBlock(hook))
    .flatMap((name) => name.match(/\d+/) ?? []);
  const patterns = new Set(names.map((name) => name.replace(/^blocks\.\d+/, "blocks.N")));
  const hint =
    blocks.length > 0
      ? `${withoutBlock(hook)} is in blocks ${blocks.join(", ")}, as in blocks.${blocks[0]}.${withoutBlock(hook)}`
      : `Its hooks are ${[...patterns].join(", ")}`;
  return `This model has no hook "${hook}". ${hint}.`;
}

function refuse(message: string): never {
  throw new TunesmithError("invalid_request", message);
}
