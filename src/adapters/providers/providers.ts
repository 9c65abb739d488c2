import type {
  ChatProviderSettings,
  ChatProviderType,
  ProviderSettingsOf,
} from "../../domain/models/provider-settings.ts";
import type { ChatModel } from "../../ports/chat-model.ts";
import type { Embedder } from "../../ports/embedder.ts";
import { claudeCli } from "./cli/claude.ts";
import { CliChatModel } from "./cli/cli-chat-model.ts";
import { codexCli } from "./cli/codex.ts";
import type { ProviderContext } from "./context.ts";
import { anthropic } from "./http/anthropic.ts";
import { keyVariableOf, ProviderConnection } from "./http/connection.ts";
import { gemini } from "./http/gemini.ts";
import { HttpChatModel } from "./http/http-chat-model.ts";
import { geminiEmbeddings, HttpEmbedder, openAiEmbeddings } from "./http/http-embedder.ts";
import { openAi } from "./http/openai.ts";

type ChatModelFactories = {
  readonly [Type in ChatProviderType]: (settings: ProviderSettingsOf<Type>, context: ProviderContext) => ChatModel;
};

const FACTORIES: ChatModelFactories = {
  openai: (settings, context) => new HttpChatModel(openAi(settings), settings, context),
  anthropic: (settings, context) => new HttpChatModel(anthropic, settings, context),
  gemini: (settings, context) => new HttpChatModel(gemini, settings, context),
  codex_cli: (settings, context) => new CliChatModel(codexCli, settings, context),
  claude_cli: (settings, context) => new CliChatModel(claudeCli, settings, context),
};

/** Opens one chat model of a provider. No connection is made and no key is needed before the first call. */
export function openProviderModel<Type extends ChatProviderType>(
  settings: ProviderSettingsOf<Type> & { readonly type: Type },
  context: ProviderContext,
): ChatModel {
  return FACTORIES[settings.type](settings, context);
}

/** The environment variable that must hold a provider's API key. Undefined for a CLI, which signs in by itself. */
export function keyVariableOfProvider(settings: ChatProviderSettings): string | undefined {
  if (settings.type === "codex_cli" || settings.type === "claude_cli") return undefined;
  return keyVariableOf(settings.type === "openai" ? openAi(settings) : { anthropic, gemini }[settings.type], settings);
}

export function openProviderEmbedder(
  settings: ProviderSettingsOf<"openai" | "gemini">,
  context: ProviderContext,
): Embedder {
  const [service, protocol] =
    settings.type === "openai" ? [openAi(settings), openAiEmbeddings] : [gemini, geminiEmbeddings];
  return new HttpEmbedder(protocol, new ProviderConnection(service, settings, context), context.model);
}
