import type { ModelStructure } from "../../../domain/analysis/model-structure.ts";
import type { NormParameters } from "../layers/norms.ts";
import { type Architecture, runBlocks } from "../models/architecture.ts";
import type { ResidentModel } from "../resident-model.ts";
import type { LoraLayers } from "../weights/lora.ts";
import { hookedPass } from "./hooked-pass.ts";
import { PaddedBatch } from "./padded-batch.ts";

export type HookAxes = ModelStructure["hooks"][string];

/** Describes a model. Its hooks are found by tracing its definition, so there is no list to keep up to date. */
export function structureOf(model: ResidentModel, lora: LoraLayers, finalNorm: NormParameters): ModelStructure {
  const { architecture } = model;
  const hooks: Record<string, HookAxes> = {};
  const pass = hookedPass(new PaddedBatch(model, lora), {
    wants: () => true,
    hook(name, x) {
      hooks[name] = axesOf(architecture, name);
      return x;
    },
  });
  architecture.finalNorm(pass, runBlocks(architecture, pass));
  const { layers, width, attention, vocabulary, contextLength } = architecture.shape;
  const heads = Math.max(0, ...attention.map((layer) => layer?.heads ?? 0));
  const centres = finalNorm.bias !== undefined;
  return { layers, width, heads, vocabulary, contextLength, centres, logitCap: architecture.unembed.softCap, hooks };
}

export function withoutBlock(hook: string): string {
  return hook.replace(/^blocks\.\d+\./, "");
}

/** Returns the layer of a hook inside a block. */
export function layerOf(hook: string): number {
  return Number(hook.split(".")[1]);
}

function axesOf({ shape, projections }: Architecture, hook: string): HookAxes {
  const family = withoutBlock(hook);
  const plain = (size: number): HookAxes => [{ axis: "position" }, { axis: "channel", size }];
  const byHead = (heads: number, size: number): HookAxes => [
    { axis: "position" },
    { axis: "head", size: heads },
    { axis: "channel", size },
  ];
  if (family.startsWith("attn.")) {
    const { heads, kvHeads, headWidth } = shape.attention[layerOf(hook)]!;
    if (/_(scores|pattern)$/.test(family)) return [{ axis: "head", size: heads }, { axis: "query" }, { axis: "key" }];
    if (family === "attn.hook_result") return byHead(heads, shape.width);
    return byHead(/_[kv]$/.test(family) ? kvHeads : heads, headWidth);
  }
  if (family.startsWith("linear_attn.")) {
    const { keyHeads, heads, keyWidth, valueWidth } = shape.delta!;
    if (/hook_(beta|log_decay)$/.test(family)) return byHead(heads, 1);
    return /hook_[qk](_pre_conv)?$/.test(family) ? byHead(keyHeads, keyWidth) : byHead(heads, valueWidth);
  }
  if (family === "mlp.hook_in") return plain(shape.width);
  if (family.startsWith("mlp.")) {
    const inBlock = `.${layerOf(hook)}.`;
    const down = projections.findLast(({ role, modules }) => role === "mlp" && modules[0]!.name.includes(inBlock));
    return plain(down!.inputWidth);
  }
  return plain(family.endsWith("hook_scale") ? 1 : shape.width);
}
