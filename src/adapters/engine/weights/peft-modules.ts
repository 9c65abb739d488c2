/** Matches the tensors of an adapter that PEFT saved to a model's modules. Only the file's header is needed. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { runInNewContext } from "node:vm";
import { hasCode, messageOf } from "../../../domain/errors.ts";
import { cannotLoadAdapter, type PeftConfig, parsePeftConfig } from "../../../domain/models/peft-config.ts";
import { CONFIG_FILE, WEIGHTS_FILE } from "../../../domain/runs/checkpoint.ts";
import { sizeOf } from "../graph/tensor.ts";
import type { Architecture } from "../models/architecture.ts";
import { isFloatType } from "./float-types.ts";
import { factorName, type LoraConfig, loraConfigFor } from "./lora.ts";
import { Safetensors } from "./safetensors.ts";
import { storedNames } from "./stored-names.ts";

const FACTOR = /^base_model\.model\.(.+)\.lora_[AB]\.weight$/;
/** With an adapter on the output layer, PEFT also saves that layer's own weight, and may save the embedding table. */
const BASE_COPY = /^base_model\.model\.(?:.*\.)?(lm_head|embed_tokens|wte)(?:\.base_layer)?\.weight$/;
/** The parts of a multimodal model that text never passes through. */
const TOWER = /(^|\.)(visual|(vision|audio)_(tower|model)|multi_modal_projector|embed_(vision|audio))\./;

/** A config's regular expressions come from its author, and one can take hours to match. */
const PATTERNS_MS = 1000;
const MAX_RANK = 1024;
const OTHER_BASE_ADVICE = "Set base_model in its entry under `models` to the model that it was trained on.";

interface PeftModule {
  /** The module's name in the engine. */
  readonly name: string;
  /** Its name in the adapter's file, which depends on the class and the version of transformers that loaded the model. */
  readonly stored: string;
  readonly rank: number;
  readonly scale: number;
}

export interface PeftLayout {
  readonly file: Safetensors;
  readonly modules: readonly PeftModule[];
  /** The plain adapter that can hold all the modules: its rank is the largest of theirs. */
  readonly lora: LoraConfig;
  /** The saved copies of the base model's weights, which PEFT loads over the base model's own. */
  readonly baseCopies: readonly { readonly tensor: string; readonly weight: string }[];
  /** The B matrices of modules in a vision or audio tower. */
  readonly towerFactors: readonly string[];
}

export function readPeftLayout(folder: string, source: string, architecture: Architecture): PeftLayout {
  const config = parsePeftConfig(readFileSync(join(folder, CONFIG_FILE), "utf8"), source);
  const file = Safetensors.ofFile(join(folder, WEIGHTS_FILE));
  const adapted = new Set<string>();
  const baseCopies: PeftLayout["baseCopies"][number][] = [];
  const towerFactors: string[] = [];
  for (const tensor of file.names) {
    const { dtype, dims } = file.layout(tensor);
    if (!isFloatType(dtype)) {
      throw cannotLoadAdapter(source, `its ${tensor} is ${dtype}`, "Save it as float32, bfloat16 or float16.");
    }
    const module = FACTOR.exec(tensor)?.[1];
    if (!module) baseCopies.push({ tensor, weight: copiedWeight(tensor, dims, source, architecture) });
    else if (!TOWER.test(module)) adapted.add(module);
    else if (tensor === factorName(module, "B")) towerFactors.push(tensor);
  }
  if (adapted.size === 0) {
    const advice = "Save it again. Under DeepSpeed or FSDP, the weights must be gathered first.";
    throw cannotLoadAdapter(source, "it has no LoRA matrices for the language model", advice);
  }

  const known = modulesByStoredName(architecture);
  const names = new Set(file.names);
  const modules = settingsOf([...adapted], config, source).map(({ stored, rank, scale }): PeftModule => {
    const module = known.get(stored);
    if (!module) throw cannotLoadAdapter(source, `it adapts ${stored}, which its base model lacks`, OTHER_BASE_ADVICE);
    const shapes = { A: [rank, module.inputWidth], B: [module.width, rank] };
    for (const factor of ["A", "B"] as const) {
      const tensor = factorName(stored, factor);
      const dims = names.has(tensor) ? file.layout(tensor).dims : [0];
      if (sizeOf(dims) === 0) throw cannotLoadAdapter(source, `its ${tensor} is missing or empty`, "Save it again.");
      if (`${dims}` === `${shapes[factor]}`) continue;
      const reason = `its ${tensor} has shape [${dims}], and its config and base model call for [${shapes[factor]}]`;
      throw cannotLoadAdapter(source, reason, OTHER_BASE_ADVICE);
    }
    return { name: module.name, stored, rank, scale };
  });

  const rank = Math.max(...modules.map((module) => module.rank));
  if (rank > MAX_RANK) throw cannotLoadAdapter(source, `its rank is ${rank}, and the limit is ${MAX_RANK}`);
  const alpha = (config.lora_alpha * rank) / (config.use_rslora ? Math.sqrt(config.r) : config.r);
  const lora = loraConfigFor(architecture, { rank, alpha }, new Set(modules.map(({ name }) => name)));
  return { file, modules, lora, baseCopies, towerFactors };
}

/** Returns the name of the base model's weight that a tensor is a copy of. Throws if it is any other kind of tensor. */
function copiedWeight(tensor: string, dims: readonly number[], source: string, architecture: Architecture): string {
  if (tensor.includes(".lora_embedding_")) throw cannotLoadAdapter(source, `it adapts the embedding table (${tensor})`);
  const module = BASE_COPY.exec(tensor)?.[1];
  if (!module) throw cannotLoadAdapter(source, `its tensor ${tensor} is not a LoRA matrix`);
  const { unembed, shape } = architecture;
  if (`${dims}` !== `${[shape.vocabulary, shape.width]}`) {
    const sizes = `${tensor} has shape [${dims}] instead of [${shape.vocabulary},${shape.width}]`;
    throw cannotLoadAdapter(source, `it was trained with resized embeddings (${sizes})`);
  }
  const name = tensor.replace("base_model.model.", "").replace(".base_layer", "");
  return unembed.tiedTo ?? (module === "lm_head" ? "lm_head.weight" : name);
}

function modulesByStoredName({
  projections,
  unembed,
}: Architecture): Map<string, { name: string; width: number; inputWidth: number }> {
  return new Map(
    [...projections, unembed].flatMap(({ modules, inputWidth }) =>
      modules.flatMap((module) => {
        // A multimodal model that is loaded as a causal language model has no `language_model` in its names.
        const names = [...storedNames(module.name), module.name.replace(".language_model.", ".")];
        return names.map((name) => [name, { ...module, inputWidth }] as const);
      }),
    ),
  );
}

/** Gives each module the rank and the scale that PEFT gives it. */
function settingsOf(modules: readonly string[], config: PeftConfig, source: string): Omit<PeftModule, "name">[] {
  const work = (): Omit<PeftModule, "name">[] =>
    modules.map((stored) => {
      if (!isTargeted(stored, config)) {
        const reason = `it has matrices for ${stored}, which its config does not target, so PEFT would ignore them`;
        throw cannotLoadAdapter(source, reason, `Correct target_modules in its ${CONFIG_FILE}.`);
      }
      const lookUp = (patterns: PeftConfig["alpha_pattern"]): number | undefined =>
        Object.entries(patterns ?? {}).find(([pattern]) => fullMatch(`(.*\\.)?(${pattern})`, stored))?.[1];
      const rank = lookUp(config.rank_pattern) ?? config.r;
      const alpha = lookUp(config.alpha_pattern) ?? config.lora_alpha;
      return { stored, rank, scale: alpha / (config.use_rslora ? Math.sqrt(rank) : rank) };
    });
  try {
    return runInNewContext("work()", { work }, { timeout: PATTERNS_MS });
  } catch (error) {
    if (hasCode(error, "unsupported_model")) throw error;
    const reason = `a regular expression in its ${CONFIG_FILE} cannot be matched (${messageOf(error)})`;
    throw cannotLoadAdapter(source, reason, "Replace it with the modules' names.");
  }
}

/** A string is a regular expression for a whole name, and a list holds names or their last segments. */
function isTargeted(module: string, { target_modules, exclude_modules, layers_to_transform }: PeftConfig): boolean {
  const matches = (names: string | readonly string[]): boolean =>
    typeof names === "string" ? fullMatch(names, module) : names.some((name) => `.${module}`.endsWith(`.${name}`));
  if (exclude_modules && matches(exclude_modules)) return false;
  if (!target_modules) return true;
  if (target_modules === "all-linear") return !module.endsWith("lm_head");
  if (typeof target_modules === "string" || target_modules.includes(module)) return matches(target_modules);
  const layers = [layers_to_transform ?? []].flat();
  return matches(target_modules) && (layers.length === 0 || layers.includes(Number(/\.(\d+)\./.exec(module)?.[1])));
}

function fullMatch(pythonPattern: string, text: string): boolean {
  const pattern = pythonPattern.replaceAll("(?P<", "(?<").replaceAll("\\A", "^").replaceAll("\\Z", "$$");
  return new RegExp(`^(?:${pattern})$`).test(text);
}
