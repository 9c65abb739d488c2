import type { ModelProfile } from "./model-profile.ts";
import type { Renderer } from "./renderers/renderer.ts";
import type { RendererName } from "./renderers/renderers.ts";

/** How one model's chats become tokens. Its tokenizer files are enough to make one. */
export interface ModelChatFormat {
  /** The model's Hub id or folder. */
  readonly source: string;
  readonly profile: ModelProfile;
  readonly rendererName: RendererName;
  readonly renderer: Renderer;
  /** The one that it was trained with. The renderer does not add it. */
  readonly systemPrompt?: string;
}

/** A format as the service holds it. A user's text is rendered through `run`, and not by calling `renderer` directly. */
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

/** Whether the same chat has other tokens on another day. */
export function promptIncludesDate(name: RendererName, { chatTemplate }: ModelProfile): boolean {
  if (name !== "chat_template" && name !== "llama3_1") return /^gpt_oss_\w+_reasoning$/.test(name);
  return [chatTemplate?.default, chatTemplate?.toolUse].some((template) => template?.includes("strftime_now"));
}
