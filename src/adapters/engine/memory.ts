import { totalmem } from "node:os";
import { TunesmithError } from "../../domain/errors.ts";
import type { EngineSettings } from "../../domain/models/engine-settings.ts";
import { type Architecture, outputWidth, type Projection } from "./models/architecture.ts";

const FLOAT = Float32Array.BYTES_PER_ELEMENT;

/** The fixed memory of Node, ONNX Runtime and the compiled graphs, plus room for one adapter and its optimizer. */
const OVERHEAD_BYTES = 0.5e9;
const ADAPTER_ALLOWANCE_BYTES = 0.1e9;

const COUNT = new Intl.NumberFormat("en", { notation: "compact", compactDisplay: "long", maximumSignificantDigits: 3 });

/** Bytes per int8 weight, with its scale: a forward and a backward copy, each held here and by the program. */
const INT8_BYTES = 4 * (1 + FLOAT / 32);

/** The smallest useful number of tokens in a pass. Below it, matrix multiplication is inefficient. */
const SMALLEST_PACK = 256;

/** Activation bytes per weight for the smallest pass, in a model of a few 100M weights. Larger models need less. */
const USUAL_ACTIVATION_BYTES = 1.3;

function weightCount(projections: readonly Projection[]): number {
  return projections.reduce((sum, projection) => sum + projection.inputWidth * outputWidth(projection), 0);
}

function parameterCount({ projections, unembed }: Architecture): number {
  return weightCount([...projections, unembed, ...(unembed.tiedTo ? [] : [unembed])]);
}

/** The bytes saved per token for the backward pass, estimated as the input and output of every projection. */
function activationBytes({ projections }: Architecture): number {
  return FLOAT * projections.reduce((sum, projection) => sum + projection.inputWidth + outputWidth(projection), 0);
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
  const perWeight = settings.precision === "fp32" ? FLOAT : INT8_BYTES;
  return Math.max(0, memoryLimit(settings) - OVERHEAD_BYTES) / (perWeight + USUAL_ACTIVATION_BYTES);
}

export function weightBytes(architecture: Architecture, { precision }: EngineSettings): number {
  const { shape, projections, unembed } = architecture;
  if (precision === "fp32") return FLOAT * parameterCount(architecture);
  return FLOAT * shape.vocabulary * shape.width + INT8_BYTES * weightCount([...projections, unembed]);
}

/** Returns the minimum memory in bytes that training this model takes. */
export function memoryNeeded(architecture: Architecture, settings: EngineSettings): number {
  return OVERHEAD_BYTES + weightBytes(architecture, settings) + activationBytes(architecture) * SMALLEST_PACK;
}

function spareBytes(architecture: Architecture, settings: EngineSettings): number {
  return Math.max(0, memoryLimit(settings) - memoryNeeded(architecture, settings));
}

/** Returns the most tokens whose activations fit for a backward pass, using at most half of the spare memory. */
export function tokensThatFit(architecture: Architecture, settings: EngineSettings): number {
  const left = memoryLimit(settings) - memoryNeeded(architecture, settings);
  return Math.max(1, SMALLEST_PACK + Math.floor(left / 2 / activationBytes(architecture)));
}

/** Returns the bytes that one inspection pass may use for attention patterns and results. */
export function inspectionBytes(architecture: Architecture, settings: EngineSettings): number {
  return activationBytes(architecture) * SMALLEST_PACK + spareBytes(architecture, settings) / 2;
}

/** Returns the bytes that one sampler's KV cache may use, which include the smallest training pass's memory. */
export function kvCacheBytes(architecture: Architecture, settings: EngineSettings): number {
  return Math.min(2e9, activationBytes(architecture) * SMALLEST_PACK + spareBytes(architecture, settings) / 4);
}

/** Throws `model_too_large` if the model does not fit. `taken` is the memory that other loaded models hold. */
export function refuseIfTooLarge(architecture: Architecture, name: string, settings: EngineSettings, taken = 0): void {
  const needed = memoryNeeded(architecture, settings);
  if (taken + needed <= memoryLimit(settings)) return;
  const advice =
    taken > 0
      ? `Other models hold ${gb(taken)} of that: try again when their runs have ended.`
      : 'Choose a smaller model, or set "backend" to a provider of type tinker.';
  const size = COUNT.format(parameterCount(architecture));
  throw tooLarge(`${name} has ${size} parameters and needs about ${gb(needed)}`, settings, advice);
}

/** Training holds five copies of an adapter: weights, two moments, the summed gradient and one pass's gradient. */
export function refuseIfAdapterTooLarge(
  architecture: Architecture,
  parameters: number,
  settings: EngineSettings,
): void {
  const bytes = 5 * FLOAT * parameters;
  if (bytes <= ADAPTER_ALLOWANCE_BYTES + spareBytes(architecture, settings)) return;
  const needed = gb(memoryNeeded(architecture, settings) + bytes);
  throw tooLarge(
    `An adapter of ${COUNT.format(parameters)} parameters needs about ${needed}`,
    settings,
    "Lower lora_rank.",
  );
}

function tooLarge(need: string, settings: EngineSettings, advice: string): TunesmithError {
  const limit = `${gb(memoryLimit(settings))}${settings.memory_gb ? " (engine.memory_gb)" : ""}`;
  return new TunesmithError("model_too_large", `${need} in the embedded engine, which has ${limit}. ${advice}`);
}

function gb(bytes: number): string {
  return `${(bytes / 1e9).toFixed(2)} GB`;
}
