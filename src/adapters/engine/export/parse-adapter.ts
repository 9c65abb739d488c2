import { z } from "zod";
import { messageOf, TunesmithError } from "../../../domain/errors.ts";
import { CONFIG_FILE, WEIGHTS_FILE } from "../../../domain/runs/checkpoint.ts";
import type { AdapterFiles } from "../../../ports/model-writer.ts";
import { type FloatArray, floats } from "../graph/tensor.ts";
import { factorName } from "../weights/lora.ts";
import { Safetensors } from "../weights/safetensors.ts";

export const OUTPUT_LAYER = "lm_head";

/** The schema of adapter_config.json. It rejects LoRA variants whose scaling differs from plain LoRA. */
const configSchema = z.object({
  r: z.int().positive(),
  lora_alpha: z.number(),
  lora_dropout: z.number().nullish(),
  fan_in_fan_out: z.boolean().default(false),
  target_modules: z.array(z.string()).catch([]),
  use_rslora: z.literal(false).nullish(),
  alpha_pattern: z.strictObject({}).nullish(),
});

const TINKER_OUTPUT_LAYER = "model.unembed_tokens";

/** Maps Tinker's names for a layer's stacked expert tensors to the module names in transformers. */
const EXPERT_MODULES: Readonly<Record<string, string>> = { w1: "gate_proj", w2: "down_proj", w3: "up_proj" };

export interface LazyMatrix {
  readonly dims: readonly [number, number];
  read(): FloatArray;
}

/** The LoRA update of one module, which adds (alpha / rank) * B A to the module's weight. */
export interface ModuleUpdate {
  readonly module: string;
  /** LoRA's A matrix, [rank, inputs]. */
  readonly a: LazyMatrix;
  /** LoRA's B matrix, [outputs, rank]. */
  readonly b: LazyMatrix;
}

export interface ParsedAdapter {
  readonly config: z.infer<typeof configSchema>;
  readonly updates: readonly ModuleUpdate[];
}

export function cannotExport(reason: string): TunesmithError {
  return new TunesmithError("unsupported_model", `Cannot export this checkpoint: ${reason}.`);
}

/** Parses an adapter from its tensor names alone, so that it works for any architecture. */
export function parseAdapter(files: AdapterFiles): ParsedAdapter {
  const config = readConfig(files);
  const file = Safetensors.ofBytes(WEIGHTS_FILE, files[WEIGHTS_FILE] ?? new Uint8Array());
  const modules = new Set(file.names.map(moduleOf));
  const updates = [...modules].flatMap((module) => updatesOf(file, module));
  const misfit = updates.find(({ a, b }) => a.dims[0] !== config.r || b.dims[1] !== config.r);
  if (misfit) throw cannotExport(`the adapter's ${misfit.module} is not of rank ${config.r}`);
  if (updates.length === 0) throw cannotExport("the adapter has no tensors");
  return { config, updates };
}

function readConfig(files: AdapterFiles): ParsedAdapter["config"] {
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

function updatesOf(file: Safetensors, module: string): ModuleUpdate[] {
  const [as, bs] = [factors(file, factorName(module, "A")), factors(file, factorName(module, "B"))];
  const [, experts, kind = ""] = /^(.*\.experts)\.(w[123])$/.exec(module) ?? [];
  const count = Math.max(as.length, bs.length);
  if ([as, bs].some(({ length }) => length !== 1 && (length !== count || !experts))) {
    throw cannotExport(`the adapter's ${module} is neither a pair of matrices nor a pair for each expert`);
  }
  const plainName = module === TINKER_OUTPUT_LAYER ? OUTPUT_LAYER : module;
  // A tensor that holds a single matrix is shared by all the experts.
  return Array.from({ length: count }, (_, i) => ({
    module: experts ? `${experts}.${i}.${EXPERT_MODULES[kind]}` : plainName,
    a: as[i % as.length]!,
    b: bs[i % bs.length]!,
  }));
}

/** Splits a three-dimensional tensor into its matrices. A two-dimensional tensor gives one matrix. */
function factors(file: Safetensors, name: string): LazyMatrix[] {
  const [columns = 0, rows = 0, count = 1] = file.layout(name).dims.toReversed();
  const dims = [rows, columns] as const;
  return Array.from({ length: count }, (_, i) => ({
    dims,
    read: () => floats(file.readPart(name, i * rows * columns, new Float32Array(rows * columns)), dims),
  }));
}
