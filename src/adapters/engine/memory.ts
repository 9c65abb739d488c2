import { totalmem } from "node:os";
import { TunesmithError } from "../../domain/errors.ts";
import type { EngineSettings, WeightPrecision } from "../../domain/models/engine-settings.ts";
import { CHUNK_ROWS } from "./layers/chunked-delta-rule.ts";
import { stateLength } from "./layers/delta-rule.ts";
import { type Architecture, outputWidth, type Projection } from "./models/architecture.ts";
import { NF4_BYTES } from "./weights/nf4-matrix.ts";

export const FLOAT = Float32Array.BYTES_PER_ELEMENT;

/** The fixed memory of Node, ONNX Runtime and the compiled graphs, plus room for one adapter and its optimizer. */
export const OVERHEAD_BYTES = 0.5e9;
const ADAPTER_ALLOWANCE_BYTES = 0.1e9;

export const COUNT = new Intl.NumberFormat("en", {
  notation: "compact",
  compactDisplay: "long",
  maximumSignificantDigits: 3,
});

/** The bytes that a weight takes. An int8 weight has a scale, and a forward and a backward copy, each held twice. */
const WEIGHT_BYTES: Record<WeightPrecision, number> = {
  fp32: FLOAT,
  bf16: 2,
  int8: 4 * (1 + FLOAT / 32),
  nf4: NF4_BYTES,
};

/** The smallest useful number of tokens in a pass. Below it, matrix multiplication is inefficient. */
export const SMALLEST_PACK = 256;

/** The arrays of logits, or of their gradients, that exist at once. */
const LOGIT_COPIES = 5;

/** The bytes per weight of a rank-16 adapter with its optimizer, and of the smallest pass, in a usual model. */
const USUAL_TRAINING_BYTES = 0.5;

function weightCount(projections: readonly Projection[]): number {
  return projections.reduce((sum, projection) => sum + projection.inputWidth * outputWidth(projection), 0);
}

function parameterCount({ projections, unembed }: Architecture): number {
  return weightCount([...projections, unembed, ...(unembed.tiedTo ? [] : [unembed])]);
}

/** The bytes saved per token for the backward pass, estimated as the input and output of every projection. */
function activationBytes({ projections, shape }: Architecture): number {
  const projected = projections.reduce((sum, projection) => sum + projection.inputWidth + outputWidth(projection), 0);
  // A delta net also saves its convolution's output, and a state for each chunk. A tree's chunks are about half full.
  const recurrent = shape.delta
    ? shape.convLayers * (shape.convWidth + (2 * stateLength(shape.delta)) / CHUNK_ROWS)
    : 0;
  return FLOAT * (projected + recurrent);
}

/** Returns the machine's memory in bytes, or the container's limit if that is lower. */
export function machineMemory(): number {
  return Math.min(totalmem(), process.constrainedMemory() || Number.POSITIVE_INFINITY);
}

export function memoryLimit(settings: EngineSettings): number {
  return settings.memory_gb ? settings.memory_gb * 1e9 : machineMemory();
}

/** Estimates how many parameters fit in memory, for when there is no model to pass to `memoryNeeded`. */
export function parametersThatFit(settings: EngineSettings): number {
  const perWeight = WEIGHT_BYTES[precisionOf(settings, true)] + USUAL_TRAINING_BYTES;
  return Math.max(0, memoryLimit(settings) - OVERHEAD_BYTES) / perWeight;
}

function precisionOf({ precision, device }: EngineSettings, prefers16Bits: boolean): WeightPrecision {
  if (precision !== "auto" && precision !== "fp32") return precision;
  return prefers16Bits && device === "cpu" ? "bf16" : "fp32";
}

/** Whether a model's weights would take over half of the memory in float32. */
function isMemoryShort(architecture: Architecture, settings: EngineSettings): boolean {
  return 2 * weightBytesIn("fp32", architecture) > memoryLimit(settings) - OVERHEAD_BYTES;
}

/** Returns the precision to hold a model's weights in. It differs from the configured one only if that loses nothing. */
export function precisionFor(architecture: Architecture, settings: EngineSettings): WeightPrecision {
  return precisionOf(settings, architecture.isStoredIn16Bits === true && isMemoryShort(architecture, settings));
}

/** In a narrower model, rounding the activations takes as long as integer products save. */
const NARROWEST_FOR_INTEGERS = 384;

/** The bytes per weight of a training program's two rounded copies, each of which exists twice while it is compiled. */
const INTEGER_BYTES = 4;

/** Whether training multiplies by frozen weights in integers, which needs room for rounded copies of them. */
export function trainsInIntegers(architecture: Architecture, settings: EngineSettings): boolean {
  const { projections, unembed, shape } = architecture;
  if (settings.precision !== "auto" || settings.device !== "cpu" || shape.width < NARROWEST_FOR_INTEGERS) return false;
  return INTEGER_BYTES * weightCount([...projections, unembed]) <= spareBytes(architecture, settings) / 2;
}

export function weightBytes(architecture: Architecture, settings: EngineSettings): number {
  return weightBytesIn(precisionFor(architecture, settings), architecture);
}

/** Embedding tables take no memory, as their rows are read from the file. */
function weightBytesIn(precision: WeightPrecision, { projections, unembed }: Architecture): number {
  const unembedBytes = WEIGHT_BYTES[precision === "nf4" ? "bf16" : precision];
  return WEIGHT_BYTES[precision] * weightCount(projections) + unembedBytes * weightCount([unembed]);
}

/** Returns the bytes of the smallest training pass, with its blocks recomputed. */
export function smallestPassBytes(architecture: Architecture): number {
  const { layers, width, vocabulary } = architecture.shape;
  // Each block's input is kept, and one block has its activations and their gradients.
  const perToken = FLOAT * layers * width + (2 * activationBytes(architecture)) / layers;
  return perToken * SMALLEST_PACK + FLOAT * LOGIT_COPIES * logitRows(vocabulary) * vocabulary;
}

/** Returns how many positions go through the output layer at once, which is fewer for a large vocabulary. */
export function logitRows(vocabulary: number): number {
  return Math.min(SMALLEST_PACK, Math.ceil(2 ** 24 / vocabulary));
}

/** Returns the least memory in bytes that training this model takes. */
export function memoryNeeded(architecture: Architecture, settings: EngineSettings): number {
  return OVERHEAD_BYTES + weightBytes(architecture, settings) + smallestPassBytes(architecture);
}

function spareBytes(architecture: Architecture, settings: EngineSettings): number {
  return Math.max(0, memoryLimit(settings) - memoryNeeded(architecture, settings));
}

/** Returns the most tokens whose activations fit for a backward pass, in half of what training `parameters` leaves. */
export function tokensThatFit(architecture: Architecture, settings: EngineSettings, parameters = 0): number {
  const left = spareBytes(architecture, settings) - adapterBytes(parameters);
  return Math.max(1, Math.floor(left / 2 / activationBytes(architecture)));
}

/** Returns the bytes that one inspection pass may use for attention patterns and results. */
export function inspectionBytes(architecture: Architecture, settings: EngineSettings): number {
  return smallestPassBytes(architecture) + spareBytes(architecture, settings) / 2;
}

/** Returns the bytes that one sampler's KV cache may use, which include the smallest training pass's memory. */
export function kvCacheBytes(architecture: Architecture, settings: EngineSettings): number {
  return Math.min(2e9, smallestPassBytes(architecture) + spareBytes(architecture, settings) / 4);
}

/** Returns how many prepacked copies of its weights a model has room for, in a quarter of the spare memory. */
export function prepackedCopies(architecture: Architecture, settings: EngineSettings): number {
  if (settings.device !== "cpu" || precisionFor(architecture, settings) !== "fp32") return 0;
  return Math.floor(spareBytes(architecture, settings) / 4 / weightBytes(architecture, settings));
}

/** Throws `model_too_large` if the model does not fit. `taken` is the memory that other loaded models hold. */
export function refuseIfTooLarge(architecture: Architecture, name: string, settings: EngineSettings, taken = 0): void {
  const needed = memoryNeeded(architecture, settings);
  if (taken + needed <= memoryLimit(settings)) return;
  const fitting = (["bf16", "nf4"] as const).find(
    (precision) =>
      settings.device === "cpu" && memoryNeeded(architecture, { ...settings, precision }) <= memoryLimit(settings),
  );
  const otherwise =
    needed <= machineMemory() ? "Raise engine.memory_gb or choose a smaller model" : "Choose a smaller model";
  const first = fitting ? `Set engine.precision to ${fitting}, which rounds the weights so that they fit` : otherwise;
  const advice =
    taken > 0
      ? `Other models hold ${gb(taken)} of that: try again when their runs have ended.`
      : `${first}, or set "backend" to a provider of type tinker.`;
  const size = COUNT.format(parameterCount(architecture));
  throw tooLarge(`${name} has ${size} parameters and needs about ${gb(needed)}`, settings, advice);
}

/** Training holds five copies of an adapter: weights, two moments, the summed gradient and one pass's gradient. */
function adapterBytes(parameters: number): number {
  return 5 * FLOAT * parameters;
}

export function refuseIfAdapterTooLarge(
  architecture: Architecture,
  parameters: number,
  settings: EngineSettings,
): void {
  const bytes = adapterBytes(parameters);
  if (bytes <= ADAPTER_ALLOWANCE_BYTES + spareBytes(architecture, settings)) return;
  const needed = gb(memoryNeeded(architecture, settings) + bytes);
  throw tooLarge(
    `An adapter of ${COUNT.format(parameters)} parameters needs about ${needed}`,
    settings,
    "Lower lora_rank.",
  );
}

export function tooLarge(need: string, settings: EngineSettings, advice: string): TunesmithError {
  const limit = `${gb(memoryLimit(settings))}${settings.memory_gb ? " (engine.memory_gb)" : ""}`;
  return new TunesmithError("model_too_large", `${need} in the embedded engine, which has ${limit}. ${advice}`);
}

export function gb(bytes: number): string {
  return `${(bytes / 1e9).toFixed(2)} GB`;
}
