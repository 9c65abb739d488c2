import type { ActivationEdit } from "../../../domain/analysis/inspected-model.ts";
import { dot } from "../../../domain/analysis/nd-array.ts";
import { minus, plus, sumLast, times } from "../graph/kernels.ts";
import type { GraphInputs } from "../graph/runtime.ts";
import { differentiable, floats, indices, input, type OnnxValue, onnx, type Tensor } from "../graph/tensor.ts";
import type { HookLayout } from "./hook-layout.ts";

/** Replaces an attention score of minus infinity. It is far above the mask value, so masked keys stay masked. */
const KNOCKED_OUT = -1e20;

/**
 * Splits one hook's edits into rounds that one `EditLayer` can apply: any number of zero, replace and add edits,
 * followed by at most one projection.
 */
export function inRounds(edits: readonly ActivationEdit[]): ActivationEdit[][] {
  const rounds: ActivationEdit[][] = [];
  for (const [i, edit] of edits.entries()) {
    if (i === 0 || edits[i - 1]!.type === "project_out") rounds.push([]);
    rounds.at(-1)!.push(edit);
  }
  return rounds;
}

/** Applies activation edits that are fed as inputs: each vector becomes keep * x + addend, minus a projection. */
export class EditLayer {
  private readonly lines = input("int64");
  private readonly keep = input();
  private readonly addend = input();
  private readonly direction = input();

  constructor(private readonly projects: boolean) {}

  apply(x: Tensor): Tensor {
    const byLine = (value: OnnxValue, change: (lines: OnnxValue) => OnnxValue): OnnxValue =>
      onnx("Reshape", [change(onnx("Reshape", [value, this.lines])), onnx("Shape", [value])]);
    const project = (lines: OnnxValue): OnnxValue =>
      this.projects ? minus(lines, times(sumLast(times(lines, this.direction)), this.direction)) : lines;
    const edited = byLine(x, (lines) => project(plus(times(lines, this.keep), this.addend)));
    return differentiable(edited, [x], (dy) => [byLine(dy, (lines) => times(project(lines), this.keep))]);
  }

  /** Builds the layer's inputs. An input that no text in the batch uses is fed as one number, which broadcasts. */
  feed(padded: HookLayout, texts: readonly { length: number; edits: readonly ActivationEdit[] }[]): GraphInputs {
    const [count, width] = [texts.length * padded.length * padded.heads, padded.lineWidth];
    let [keep, addend, direction]: (Float32Array | undefined)[] = [];

    for (const [text, { length, edits }] of texts.entries()) {
      const own = padded.unpadded(length);
      for (const edit of edits) {
        for (const [position, head] of chosenLines(edit, own)) {
          const line = padded.line(text, position, head);
          if (edit.type === "zero" || edit.type === "replace") {
            keep ??= new Float32Array(count).fill(1);
            keep[line] = 0;
            addend?.fill(0, line * width, (line + 1) * width);
          }
          if (edit.type === "project_out") {
            direction ??= new Float32Array(count * width);
            direction.set(unit(lineOf(edit.direction.data, own, position, head)), line * width);
          } else if (edit.type !== "zero") {
            addend ??= new Float32Array(count * width);
            const values = lineOf(edit.values.data, own, position, head);
            for (let i = 0; i < values.length; i++) addend[line * width + i]! += Math.max(values[i]!, KNOCKED_OUT);
          }
        }
      }
    }
    return [
      [this.lines, indices([count, width])],
      [this.keep, keep ? floats(keep, [count, 1]) : floats([1])],
      [this.addend, addend ? floats(addend, [count, width]) : floats([0])],
      [this.direction, direction ? floats(direction, [count, width]) : floats([0])],
    ];
  }
}

function* chosenLines(
  { positions, heads }: ActivationEdit,
  layout: HookLayout,
): Iterable<[position: number, head: number]> {
  const chosen = (listed: readonly number[] | undefined, count: number): Set<number> =>
    new Set(listed?.map((index) => (index < 0 ? index + count : index)) ?? Array(count).keys());
  const chosenHeads = chosen(heads, layout.heads);
  for (const position of chosen(positions, layout.length)) for (const head of chosenHeads) yield [position, head];
}

/** Returns one head's vector at one position. `data` may cover the whole hook, one position or one vector. */
function lineOf(data: Float32Array, layout: HookLayout, position: number, head: number): Float32Array {
  const line = data.length === layout.size ? layout.line(0, position, head) : head;
  const start = (line * layout.lineWidth) % data.length;
  return data.subarray(start, start + layout.lineWidth);
}

function unit(vector: Float32Array): Float32Array {
  const norm = Math.sqrt(dot(vector, vector));
  return norm === 0 ? vector : vector.map((value) => value / norm);
}
