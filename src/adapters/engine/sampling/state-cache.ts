import { type FloatArray, floats, rowOf } from "../graph/tensor.ts";
import { type DeltaShape, stateLength } from "../layers/delta-rule.ts";
import { PENDING_TOKENS, type PendingStates } from "../layers/delta-step.ts";
import type { ModelShape } from "../models/architecture.ts";

/**
 * What the layers without attention need to continue a sequence after a token: each convolution's last inputs as
 * [convReach, convWidth], oldest first, and then each delta rule's state.
 */
export type RecurrentState = readonly Float32Array[];

/** Returns the length of each part of a `RecurrentState`. A model that only attends has none. */
export function stateParts({ convLayers, convReach, convWidth, delta }: ModelShape): number[] {
  const forEachLayer = (length: number): number[] => Array(convLayers).fill(length);
  return [...forEachLayer(convReach * convWidth), ...(delta ? forEachLayer(stateLength(delta)) : [])];
}

/** The recurrent states of the sequences being decoded, in the same slots as their keys and values. */
export class StateCache {
  private readonly convolutions: SlotArray[];
  private readonly deltas: PendingStates<SlotArray>[];
  private slots = 0;
  /** The steps since the delta rule's states were last written. */
  private pending = 0;

  constructor(private readonly shape: ModelShape) {
    const { convLayers, convReach, convWidth, delta } = shape;
    this.convolutions = Array.from({ length: convLayers }, () => new SlotArray(convReach * convWidth));
    this.deltas = delta ? this.convolutions.map(() => pendingArrays(delta)) : [];
  }

  /** Opens a slot for each state. A sequence that has no tokens yet has no state, and starts from zeros. */
  open(states: readonly (RecurrentState | undefined)[]): void {
    for (const array of this.arrays()) array.extend(this.slots, states.length);
    const parts = [...this.convolutions, ...this.deltas.map(({ state }) => state)];
    for (const state of states) {
      for (const [i, part] of (state ?? []).entries()) parts[i]!.slot(this.slots).set(part);
      this.clearPending(this.slots++);
    }
  }

  /** Frees a slot by moving the last slot into its place. */
  close(slot: number): void {
    this.slots--;
    if (slot < this.slots) for (const array of this.arrays()) array.slot(slot).set(array.slot(this.slots));
  }

  convInputs(layer: number): FloatArray {
    return this.convolutions[layer]!.view(this.slots);
  }

  deltaStates(layer: number): PendingStates<FloatArray> {
    const { state, keys, corrections, decays } = this.deltas[layer]!;
    const view = (array: SlotArray): FloatArray => array.view(this.slots);
    return { state: view(state), keys: view(keys), corrections: view(corrections), decays: view(decays) };
  }

  /** Adds a token to every slot, given each convolution's input and then each delta rule's pending token. */
  append(outputs: readonly FloatArray[]): void {
    for (let slot = 0; slot < this.slots; slot++) {
      this.convolutions.forEach((array, layer) => {
        const [inputs, newest] = [array.slot(slot), rowOf(outputs[layer]!, slot)];
        inputs.copyWithin(0, newest.length).set(newest, inputs.length - newest.length);
      });
      for (const [layer, arrays] of this.deltas.entries()) {
        this.addPending(arrays, slot, rowOf(outputs[this.convolutions.length + layer]!, slot));
      }
    }
    this.pending++;
  }

  /** Makes room for another token, if there is none, by replacing each layer's states with what `write` returns. */
  async makeRoom(write: (states: PendingStates<FloatArray>) => Promise<FloatArray>): Promise<void> {
    if (this.pending < PENDING_TOKENS) return;
    for (const [layer, { state }] of this.deltas.entries()) state.data = (await write(this.deltaStates(layer))).data;
    for (let slot = 0; slot < this.slots; slot++) this.clearPending(slot);
    this.pending = 0;
  }

  private addPending({ keys, corrections, decays }: PendingStates<SlotArray>, slot: number, row: Float32Array): void {
    const { keyHeads, heads, keyWidth, valueWidth } = this.shape.delta!;
    let read = 0;
    const copy = (target: Float32Array, count: number, width: number): void => {
      for (let head = 0; head < count; head++, read += width) {
        target.set(row.subarray(read, read + width), (head * PENDING_TOKENS + this.pending) * width);
      }
    };
    copy(keys.slot(slot), keyHeads, keyWidth);
    copy(corrections.slot(slot), heads, valueWidth);
    const factors = decays.slot(slot);
    for (let head = 0; head < heads; head++) {
      const start = head * (1 + PENDING_TOKENS);
      for (let i = 0; i <= this.pending; i++) factors[start + i]! *= row[read + head]!;
      factors[start + 1 + this.pending] = 1;
    }
  }

  private clearPending(slot: number): void {
    for (const { decays } of this.deltas) {
      const factors = decays.slot(slot).fill(0);
      for (let start = 0; start < factors.length; start += 1 + PENDING_TOKENS) factors[start] = 1;
    }
  }

  private arrays(): SlotArray[] {
    return [...this.convolutions, ...this.deltas.flatMap((arrays) => Object.values(arrays))];
  }
}

function pendingArrays(shape: DeltaShape): PendingStates<SlotArray> {
  const { keyHeads, heads, keyWidth, valueWidth } = shape;
  return {
    state: new SlotArray(stateLength(shape)),
    keys: new SlotArray(keyHeads * PENDING_TOKENS * keyWidth),
    corrections: new SlotArray(heads * PENDING_TOKENS * valueWidth),
    decays: new SlotArray(heads * (1 + PENDING_TOKENS)),
  };
}

/** A matrix with a row for each slot, which a graph reads in place. */
class SlotArray {
  data: Float32Array = new Float32Array(0);

  constructor(private readonly length: number) {}

  /** Adds `count` slots of zeros after the first `used`. */
  extend(used: number, count: number): void {
    const [start, end] = [used * this.length, (used + count) * this.length];
    if (end <= this.data.length) return void this.data.fill(0, start, end);
    const old = this.data.subarray(0, start);
    this.data = new Float32Array(end);
    this.data.set(old);
  }

  slot(slot: number): Float32Array {
    return this.data.subarray(slot * this.length, (slot + 1) * this.length);
  }

  view(slots: number): FloatArray {
    return floats(this.data.subarray(0, slots * this.length), [slots, this.length]);
  }
}
