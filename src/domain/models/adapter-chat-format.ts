import { readPreamble } from "../serving/export/template-preamble.ts";
import type { ChatSettings, ModelProfile } from "./model-profile.ts";
import type { PinnedModel } from "./pinned-model.ts";
import { defaultRendererName } from "./renderers/default-renderer.ts";

export type AdapterChatFormat = Pick<PinnedModel, "renderer" | "systemPrompt" | "chatSettings">;

const KEYS = ["chatTemplate", "namedTokens", "bosId", "eosIds", "tokenizerChanges"] as const;

/**
 * Returns the chat format of a PEFT adapter, whose own files give the profile `saved`. The result holds all that is
 * needed of those files, so a checkpoint that is trained from the adapter still works once they are gone.
 */
export function adapterChatFormat(saved: ModelProfile, base: ModelProfile, baseSource: string): AdapterChatFormat {
  const { profile, settings } = readPreamble({ ...saved, chatTemplate: saved.chatTemplate ?? base.chatTemplate });
  const plain = readPreamble(base).profile;
  const changed = KEYS.filter((key) => JSON.stringify(profile[key]) !== JSON.stringify(plain[key]));
  const chatSettings: ChatSettings = Object.fromEntries(changed.map((key) => [key, profile[key]]));

  // A template that the trainer saved is followed as it is written, even on a model that is not tuned for chat.
  const usual = defaultRendererName(profile, baseSource);
  const followsTemplate = changed.includes("chatTemplate") || (usual === "role_colon" && saved.chatTemplate);
  return {
    renderer: settings?.renderer ?? (followsTemplate ? "chat_template" : usual),
    systemPrompt: settings?.system_prompt,
    chatSettings: changed.length > 0 ? chatSettings : undefined,
  };
}
