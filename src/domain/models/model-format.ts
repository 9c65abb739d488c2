import type { ModelProfile } from "./model-profile.ts";
import { isTemplateRenderer } from "./renderers/jinja/template-switches.ts";
import type { Renderer } from "./renderers/renderer.ts";
import type { RendererName } from "./renderers/renderers.ts";

/** One model's tokenizer and renderer, which turn chats into tokens. Loading them needs no weights. */
export interface ModelChatFormat {
  /** The model's Hub id or folder. */
  readonly source: string;
  readonly profile: ModelProfile;
  readonly rendererName: RendererName;
  readonly renderer: Renderer;
  /** The system prompt that the model was trained with. The renderer does not add it to chats. */
  readonly systemPrompt?: string;
}

/** A chat format loaded by the service. Render user input through `run`, so that long input blocks no requests. */
export interface LoadedChatFormat extends ModelChatFormat {
  /**
   * Calls `work` with this format, in another process if the arguments are long. The function must be listed in
   * `src/app/process-pool/pooled-functions.ts`.
   */
  run<Args extends unknown[], Result>(
    work: (format: ModelChatFormat, ...args: Args) => Result,
    ...args: Args
  ): Promise<Result>;
}

/** Whether a renderer's prompts include the current date, so that a chat's tokens change from day to day. */
export function promptIncludesDate(name: RendererName, { chatTemplate }: ModelProfile): boolean {
  if (!isTemplateRenderer(name) && name !== "llama3_1") return /^gpt_oss_\w+_reasoning$/.test(name);
  return [chatTemplate?.default, chatTemplate?.toolUse].some((template) => template?.includes("strftime_now"));
}
