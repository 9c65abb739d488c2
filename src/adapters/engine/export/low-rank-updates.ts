import { z } from "zod";
import { messageOf, TunesmithError } from "../../../domain/errors.ts";
import { CONFIG_FILE, WEIGHTS_FILE } from "../../../domain/runs/checkpoint-files.ts";
import type { AdapterFiles } from "../../../ports/model-writer.ts";
import { type Floats, floats } from "../graph/tensor.ts";
import { factorName } from "../lora/lora.ts";
import { Safetensors } from "../weights/safetensors.ts";

export const OUTPUT_LAYER = "lm_head";

/** The variants of LoRA that compute something else are refused. */
const configSchema = z.object({
  r: z.int().positive(),
  lora_alpha: z.number(),
  fan_in_fan_out: z.boolean().default(false),
  use_rslora: z.literal(false).nullish(),
  alpha_pattern: z.strictObject({}).nullish(),
});

const TINKER_OUTPUT_LAYER = "model.unembed_tokens";

/** Tinker stacks the experts of a layer in one tensor, under these names. */
const EXPERT_MODULES: Readonly<Record<string, string>> = { w1: "gate_proj", w2: "down_proj", w3: "up_proj" };

/** A matrix that is read when it is needed. */
export interface Factor {
  readonly dims: readonly [number, number];
  read(): Floats;
}

/** A module's weight gains (alpha / rank) * B A. */
export interface Update {
  readonly module: string;
  /** [rank, inputs] */
  readonly a: Factor;
  /** [outputs, rank] */
  readonly b: Factor;
}

export interface LowRankUpdates {
  readonly config: z.infer<typeof configSchema>;
  readonly updates: readonly Update[];
}

export function cannotExport(reason: string): TunesmithError {
  return new TunesmithError("unsupported_model", `Cannot export this checkpoint: ${reason}.`);
}

/** Reads an adapter by its tensors' names alone, so that its architecture does not matter. */
export function readUpdates(files: AdapterFiles): LowRankUpdates {
  const config = readConfig(files);
  const file = Safetensors.ofBytes(WEIGHTS_FILE, files[WEIGHTS_FILE] ?? new Uint8Array());
  const modules = new Set(file.names.map(moduleOf));
  const updates = [...modules].flatMap((module) => updatesOf(file, module));
  const misfit = updates.find(({ a, b }) => a.dims[0] !== config.r || b.dims[1] !== config.r);
  if (misfit) throw cannotExport(`the adapter's ${misfit.module} is not of rank ${config.r}`);
  if (updates.length === 0) throw cannotExport("the adapter has no tensors");
  return { config, updates };
}

function readConfig(files: AdapterFiles): LowRankUpdates["config"] {
  try {
    return configSchema.parse(JSON.parse(new TextDecoder().decode(files[CONFIG_FILE])));
  } catch (error) {
    const reason = error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error);
    throw cannotExport(`its ${CONFIG_FILE} does not describe a plain LoRA adapter (${reason})`);
  }
}

function moduleOf(tensor: string): string {
  const module = /^base_model\.model\.(.+)\.lora_[AB]\.weight$/.exec(tensor)?.[1];
  if (module) return module;
  throw cannotExport(`the adapter's tensor ${tensor} is not a LoRA matrix`);
}

function updatesOf(file: Safetensors, module: string): Update[] {
  const [as, bs] = [factors(file, factorName(module, "A")), factors(file, factorName(module, "B"))];
  const [, experts, kind = ""] = /^(.*\.experts)\.(w[123])$/.exec(module) ?? [];
  const count = Math.max(as.length, bs.length);
  if ([as, bs].some(({ length }) => length !== 1 && (length !== count || !experts))) {
    throw cannotExport(`the adapter's ${module} is neither a pair of matrices nor a pair for each expert`);
  }
  const plainName = module === TINKER_OUTPUT_LAYER ? OUTPUT_LAYER : module;
  // A stack of one is shared by all the experts.
  return Array.from({ length: count }, (_, i) => ({
    module: experts ? `${experts}.${i}.${EXPERT_MODULES[kind]}` : plainName,
    a: as[i % as.length]!,
    b: bs[i % bs.length]!,
  }));
}

/** The matrices that a tensor stacks: just one, if it has two dimensions. */
function factors(file: Safetensors, name: string): Factor[] {
  const [columns = 0, rows = 0, count = 1] = file.layout(name).dims.toReversed();
  const dims = [rows, columns] as const;
  return Array.from({ length: count }, (_, i) => ({
    dims,
    read: () => floats(file.readPart(name, i * rows * columns, new Float32Array(rows * columns)), dims),
  }));
}
