import type { TunedSettings } from "../tuning/tuned-model.ts";
import type { BaseModel } from "./base-model.ts";
import type { ChatDefaults } from "./chat-defaults.ts";
import type { WeightFormat } from "./export.ts";
import type { ChatSettings } from "./model-profile.ts";
import { peftAdapterAt } from "./peft-adapter.ts";
import type { PinnedPrompt } from "./prompts.ts";
import type { RendererName } from "./renderers/renderers.ts";
import type { Steering } from "./steering.ts";

/** A model name as it was resolved when a run was accepted. Later changes to the config or the Hub do not affect it. */
export interface PinnedModel {
  readonly provider: string;
  readonly base: BaseModel;
  readonly renderer: RendererName;
  /** The date that the model's prompts include, as YYYY-MM-DD. Absent if its chat format includes no date. */
  readonly promptDate?: string;
  /** The system prompt that the checkpoint, or the exported model, was trained with. */
  readonly systemPrompt?: string;
  /** Set for a PEFT adapter that has its own template, tokenizer or stop tokens, and for the checkpoints trained from it. */
  readonly chatSettings?: ChatSettings;
  /** The path of the adapter to apply to `base`, if the model is a checkpoint or a PEFT adapter. */
  readonly samplerPath?: string;
  /** The path of the adapter's training state. Set only for the checkpoint that a run starts from. */
  readonly statePath?: string;
  /** The checkpoint's real name, such as e001-final, because an alias in the config may later point elsewhere. */
  readonly checkpoint?: string;
  readonly steering?: Steering;
  /** Set if the checkpoint is run with its weights as this export rounds them. */
  readonly exported?: WeightFormat;
}

/** A provider's model that accepts messages but not tokens. */
export interface ChatOnlyModel {
  readonly provider: string;
  readonly model: string;
}

/** Any pinned model, with the chat settings from its entry in the config. */
export type PinnedChatModel = (PinnedModel | ChatOnlyModel) & {
  readonly defaults?: ChatDefaults;
  /** The versioned prompt that is used as the model's system prompt. */
  readonly prompt?: PinnedPrompt;
  /** The creation date of the run that pinned the model. It is used for older runs, which have no `promptDate`. */
  readonly pinnedOn?: string;
  /** The provider's address, recorded for a model whose replies affect a score. Absent from older runs. */
  readonly server?: string;
  /** Set for a model that a tune run made. */
  readonly tuned?: TunedSettings;
};

/** A run's pinned models, keyed by the names in its spec. */
export type PinnedModels = Readonly<Record<string, PinnedChatModel>>;

export function isChatOnly(model: Pick<PinnedModel, "base"> | ChatOnlyModel): model is ChatOnlyModel {
  return !("base" in model);
}

/** The `revision` that a stored spec gives for a model: a PEFT adapter's own, and otherwise the base model's. */
export function revisionOf({ base, samplerPath }: PinnedModel): string | undefined {
  return (peftAdapterAt(samplerPath) ?? base).revision;
}

export function withoutSystemPrompt(model: PinnedChatModel): PinnedChatModel {
  return { ...model, defaults: { ...model.defaults, system_prompt: undefined }, prompt: undefined };
}
