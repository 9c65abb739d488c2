/** A checkpoint is a PEFT adapter folder, plus the optimizer's state in a file that PEFT ignores. */
import { z } from "zod";
import { TunesmithError } from "../../../domain/errors.ts";
import type { BaseModel } from "../../../domain/models/base-model.ts";
import { CONFIG_FILE, OPTIMIZER_FILE, WEIGHTS_FILE } from "../../../domain/runs/checkpoint.ts";
import type { FloatArray } from "../graph/tensor.ts";
import type { Architecture } from "../models/architecture.ts";
import { type AdamState, freshAdamState } from "../training/adamw.ts";
import { factorName, type LoraAdapter, type LoraConfig, type LoraLayers, loraConfigFor } from "./lora.ts";
import { Safetensors, writeSafetensors } from "./safetensors.ts";

export const FORMAT_VERSION = 1;

export type CheckpointFiles = Readonly<Record<string, Uint8Array>>;

const MOMENTS = { exp_avg: "mean", exp_avg_sq: "square" } as const;

const METADATA = { tunesmith_format: String(FORMAT_VERSION) };

export function writeCheckpoint(base: BaseModel, adapter: LoraAdapter, adam: AdamState, dropout = 0): CheckpointFiles {
  const { lora } = adapter;
  return {
    [OPTIMIZER_FILE]: writeSafetensors(namedMoments(lora, adam), { ...METADATA, ...stepCounts(lora, adam) }),
    ...adapterFiles(base, adapter, dropout),
  };
}

export function adapterFiles(base: BaseModel, { lora, values }: LoraAdapter, dropout = 0): CheckpointFiles {
  const config = {
    peft_type: "LORA",
    task_type: "CAUSAL_LM",
    base_model_name_or_path: base.source,
    revision: base.revision ?? null,
    r: lora.config.rank,
    lora_alpha: lora.config.alpha,
    lora_dropout: dropout,
    bias: "none",
    fan_in_fan_out: lora.projections.some(({ transposed }) => transposed),
    target_modules: targetModules(lora),
  };
  return {
    [WEIGHTS_FILE]: writeSafetensors(lora.named(values), METADATA),
    [CONFIG_FILE]: Buffer.from(`${JSON.stringify(config, null, 2)}\n`),
  };
}

/** A module keeps its whole name if the short one would also match a layer that is not adapted. */
function targetModules({ architecture, layout }: LoraLayers): string[] {
  const others = architecture.projections.flatMap(({ modules }) => modules).filter(({ name }) => !layout.has(name));
  const ambiguous = new Set(others.map(({ name }) => targetModule(name)));
  return [
    ...new Set([...layout.keys()].map((name) => (ambiguous.has(targetModule(name)) ? name : targetModule(name)))),
  ];
}

export function readLoraConfig(architecture: Architecture, files: CheckpointFiles): LoraConfig {
  const config = z.object({ r: z.int().positive(), lora_alpha: z.number() });
  const { r, lora_alpha } = config.parse(JSON.parse(new TextDecoder().decode(files[CONFIG_FILE])));
  const names = new Set(open(files, WEIGHTS_FILE).names);
  const modules = [...architecture.projections, architecture.unembed].flatMap(({ modules }) => modules);
  const adapted = modules.map(({ name }) => name).filter((name) => names.has(factorName(name, "A")));
  return loraConfigFor(architecture, { rank: r, alpha: lora_alpha }, new Set(adapted));
}

export function readAdapter(lora: LoraLayers, files: CheckpointFiles): LoraAdapter {
  const values = new Float32Array(lora.size);
  const file = open(files, WEIGHTS_FILE);
  const wanted = new Map(lora.named(values));
  const stray = file.names.find((name) => !wanted.has(name));
  if (stray)
    throw new TunesmithError("unsupported_model", `The adapter does not fit this model, which has no ${stray}.`);
  for (const [name, { data, dims }] of wanted) file.read(name, dims, data);
  return { lora, values };
}

export function readAdamState(lora: LoraLayers, files: CheckpointFiles): AdamState {
  const file = open(files, OPTIMIZER_FILE);
  const adam = freshAdamState(lora.size);
  for (const name of lora.layout.keys()) {
    adam.steps.set(name, Number(file.metadata[`${name}.step`] ?? file.metadata.step));
  }
  for (const [name, { data, dims }] of namedMoments(lora, adam)) file.read(name, dims, data);
  return adam;
}

/** Returns Adam's step counts as metadata: `step`, and a separate count for each module that was frozen for a time. */
function stepCounts(lora: LoraLayers, { steps }: AdamState): Record<string, string> {
  const most = Math.max(0, ...steps.values());
  const counts: Record<string, string> = { step: String(most) };
  for (const name of lora.layout.keys()) {
    const count = steps.get(name) ?? 0;
    if (count < most) counts[`${name}.step`] = String(count);
  }
  return counts;
}

function* namedMoments(lora: LoraLayers, adam: AdamState): Iterable<[string, FloatArray]> {
  for (const [suffix, moment] of Object.entries(MOMENTS)) {
    for (const [name, array] of lora.named(adam[moment])) yield [`${name}.${suffix}`, array];
  }
}

function open(files: CheckpointFiles, name: string): Safetensors {
  const file = Safetensors.ofBytes(name, files[name]!);
  checkFormat(Number(file.metadata.tunesmith_format ?? FORMAT_VERSION));
  return file;
}

export function checkFormat(version: number): void {
  if (version <= FORMAT_VERSION) return;
  const message = `This checkpoint has format ${version}, and this tunesmith reads up to ${FORMAT_VERSION}. Upgrade it.`;
  throw new TunesmithError("unsupported_model", message);
}

/**
 * Shortens `model.layers.0.mlp.up_proj` to `mlp.up_proj`, since PEFT matches target modules by suffix. Beside a vision
 * tower a name stays whole, so that PEFT adapts none of the tower, and rejects a model that lacks the prefix.
 */
export function targetModule(name: string): string {
  return name.includes(".language_model.") ? name : name.replace(/^.*\.\d+\./, "");
}
