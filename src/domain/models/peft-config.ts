/** Reads PEFT's adapter_config.json, and refuses every setting under which PEFT computes more than W x + scale * B A x. */
import { z } from "zod";
import { isRecord } from "../collections.ts";
import { TunesmithError } from "../errors.ts";
import { CONFIG_FILE } from "../runs/checkpoint.ts";
import { parseJson } from "../text/json.ts";
import type { BaseModel } from "./base-model.ts";

const MERGE_ADVICE = "Merge it with PEFT's merge_and_unload, save the whole model, and name that folder.";

const moduleNames = z.union([z.string(), z.array(z.string())]).nullish();

/** The defaults are those of PEFT's `LoraConfig`. */
const configSchema = z.object({
  base_model_name_or_path: z.string().nullish(),
  revision: z.string().nullish(),
  r: z.int().positive().default(8),
  lora_alpha: z.number().positive().default(8),
  use_rslora: z.boolean().nullish(),
  rank_pattern: z.record(z.string(), z.int().positive()).nullish(),
  alpha_pattern: z.record(z.string(), z.number()).nullish(),
  target_modules: moduleNames,
  exclude_modules: moduleNames,
  layers_to_transform: z.union([z.int(), z.array(z.int())]).nullish(),
});
export type PeftConfig = z.infer<typeof configSchema>;

/** Keys that are checked separately, or that make no difference to a trained adapter's output. */
const OTHER_KNOWN_KEYS = new Set([
  ...["peft_type", "task_type", "bias", "init_lora_weights", "peft_version", "auto_mapping", "inference_mode"],
  ...["lora_dropout", "fan_in_fan_out", "layers_pattern", "megatron_core", "qalora_group_size", "runtime_config"],
  ...["loftq_config", "eva_config", "corda_config", "astra_config", "lora_ga_config", "ensure_weight_tying"],
  "merge_weights",
]);

/** What the common unsupported keys mean. Any other key that is turned on is refused too, as PEFT keeps adding variants. */
const UNSUPPORTED: Readonly<Record<string, string>> = {
  use_dora: "it is a DoRA adapter",
  modules_to_save: "it replaces whole modules of its base model",
  trainable_token_indices: "it replaces some tokens' embeddings",
  lora_bias: "its B matrices have biases",
  layer_replication: "it repeats layers of its base model",
  target_parameters: "it adapts parameters instead of modules",
  alora_invocation_tokens: "it is an activated LoRA, which applies only after certain tokens",
};

/** The initializations that leave the base model's weights as they are. PiSSA, OLoRA, LoftQ and others change them. */
const PLAIN_INITIALIZATIONS = ["true", "false", "gaussian", "eva", "orthogonal", "mica", "nora"];

export function cannotLoadAdapter(source: string, reason: string, advice = MERGE_ADVICE): TunesmithError {
  return new TunesmithError("unsupported_model", `Cannot load the adapter ${source}: ${reason}. ${advice}`);
}

export function parsePeftConfig(text: string, source: string): PeftConfig {
  const json = parseJson(text.trim());
  if (!isRecord(json)) throw cannotLoadAdapter(source, `its ${CONFIG_FILE} is not a JSON object`, "Save it again.");
  refuseVariants(json, source);
  const { data, error } = configSchema.safeParse(json);
  if (data) return data;
  const faults = error.issues.map(({ path, message }) => `${path.join(".")}: ${message}`);
  throw cannotLoadAdapter(source, `in its ${CONFIG_FILE}, ${faults.join("; ")}`, "Save it again.");
}

function refuseVariants(json: Record<string, unknown>, source: string): void {
  const setting = (key: string): string => `${key}: ${JSON.stringify(json[key])}`;
  const { peft_type = "LORA", task_type, bias = "none", init_lora_weights = true } = json;
  if (peft_type !== "LORA") throw cannotLoadAdapter(source, `it is not a LoRA adapter (${setting("peft_type")})`);
  if (task_type && task_type !== "CAUSAL_LM") {
    const advice = "Name an adapter for a model that writes text.";
    throw cannotLoadAdapter(source, `it was trained for another task (${setting("task_type")})`, advice);
  }
  if (bias !== "none") throw cannotLoadAdapter(source, `it replaces its base model's biases (${setting("bias")})`);
  if (!PLAIN_INITIALIZATIONS.includes(`${init_lora_weights}`.toLowerCase())) {
    throw cannotLoadAdapter(source, `it needs changed base weights (${setting("init_lora_weights")})`);
  }
  const isOff = (value: unknown): boolean => !value || (typeof value === "object" && Object.keys(value).length === 0);
  for (const [key, value] of Object.entries(json)) {
    if (isOff(value) || OTHER_KNOWN_KEYS.has(key) || Object.hasOwn(configSchema.shape, key)) continue;
    const reason = Object.hasOwn(UNSUPPORTED, key) ? UNSUPPORTED[key] : "it has a setting that tunesmith does not know";
    throw cannotLoadAdapter(source, `${reason} (${setting(key)})`);
  }
}

/** A snapshot in any machine's Hub cache. Its path gives the model's id and commit. */
const CACHED_SNAPSHOT = /[\\/]models--(\w[\w.-]*?)--(\w[\w.-]*)[\\/]snapshots[\\/]([0-9a-f]{40})[\\/]?$/;
/** An id without an owner is most likely a folder's name. GPT-2's are the exception, as the Hub still answers to them. */
const HUB_ID = /^(\w[\w.-]*\/\w[\w.-]*|distilgpt2|gpt2(-medium|-large|-xl)?)$/;

/** The base model that an adapter's config names, if that is on the Hub or built in. Undefined if it is a folder. */
export function recordedHubModel({ base_model_name_or_path: name, revision }: PeftConfig): BaseModel | undefined {
  const [, owner, repo, commit] = CACHED_SNAPSHOT.exec(name ?? "") ?? [];
  if (commit) return { source: `${owner}/${repo}`, revision: commit };
  return name && HUB_ID.test(name) ? { source: name, revision: revision || undefined } : undefined;
}
