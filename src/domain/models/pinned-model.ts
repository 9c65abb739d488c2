import type { BaseModel } from "./base-model.ts";
import type { ChatDefaults } from "./chat-defaults.ts";
import type { PinnedPrompt } from "./prompts.ts";
import type { RendererName } from "./renderers/renderers.ts";
import type { Steering } from "./steering.ts";

/** What a model's name meant when a run was accepted. Later changes to the config or the Hub do not move it. */
export interface PinnedModel {
  readonly provider: string;
  readonly base: BaseModel;
  readonly renderer: RendererName;
  /** The date that its prompts state, as YYYY-MM-DD. Absent if its format states none. */
  readonly promptDate?: string;
  /** The one that a checkpoint, or an export of one, was trained with. */
  readonly systemPrompt?: string;
  /** The adapter on top of `base`, when the name is a checkpoint's. */
  readonly samplerPath?: string;
  /** The same adapter in the form that training loads. Set only for the checkpoint that a run starts from. */
  readonly statePath?: string;
  /** That checkpoint's own name, such as e001-final, since an alias in the config may come to mean another. */
  readonly checkpoint?: string;
  readonly steering?: Steering;
}

/** A provider's model that takes messages and not tokens. */
export interface ChatOnlyModel {
  readonly provider: string;
  readonly model: string;
}

/** Any model, with what its entry in the config adds to a chat. */
export type PinnedChatModel = (PinnedModel | ChatOnlyModel) & {
  readonly defaults?: ChatDefaults;
  /** The versioned prompt that it was given as its system prompt. */
  readonly prompt?: PinnedPrompt;
  /** The day on which the run that pinned it was created. It stands in for `promptDate`, which older runs lack. */
  readonly pinnedOn?: string;
  /** Where its provider was, for a model whose replies make up a score. Absent from older runs. */
  readonly server?: string;
};

/** By the name that the run's spec uses. */
export type PinnedModels = Readonly<Record<string, PinnedChatModel>>;

export function isChatOnly(model: Pick<PinnedModel, "base"> | ChatOnlyModel): model is ChatOnlyModel {
  return !("base" in model);
}

export function withoutSystemPrompt(model: PinnedChatModel): PinnedChatModel {
  return { ...model, defaults: { ...model.defaults, system_prompt: undefined }, prompt: undefined };
}
