import { join } from "node:path";
import type { Container, ResolutionContext } from "inversify";
import { FolderArtifactStore } from "../../adapters/artifacts/folder-artifact-store.ts";
import { tinyModelFiles } from "../../adapters/engine/builtin-tiny.ts";
import { hashEmbedder } from "../../adapters/engine/embedding/hash-embedder.ts";
import { LocalEmbedder } from "../../adapters/engine/embedding/local-embedder.ts";
import { EngineBackend } from "../../adapters/engine/engine-backend.ts";
import { ExportedWeightsFolder } from "../../adapters/engine/export/exported-weights-folder.ts";
import { StreamingGgufWriter } from "../../adapters/engine/export/gguf/streaming-gguf-writer.ts";
import { OnnxClassifierWriter } from "../../adapters/engine/export/onnx-classifier-writer.ts";
import { SafetensorsModelWriter } from "../../adapters/engine/export/safetensors-model-writer.ts";
import { safetensorsFiles } from "../../adapters/engine/weights/safetensors.ts";
import { HubFolder } from "../../adapters/hub/hub-folder.ts";
import { HuggingFaceHub } from "../../adapters/hub/hugging-face-hub.ts";
import { CustomChatModel } from "../../adapters/providers/custom-chat-model.ts";
import { openProviderEmbedder, openProviderModel } from "../../adapters/providers/providers.ts";
import { TinkerBackend } from "../../adapters/tinker/client/tinker-backend.ts";
import { FolderTokenizerLoader } from "../../adapters/tokenizers/folder-tokenizer-loader.ts";
import { TunesmithError } from "../../domain/errors.ts";
import { BUILTIN_TINY } from "../../domain/models/base-model.ts";
import { BUILTIN_EMBEDDER, type PinnedEmbedder } from "../../domain/models/embedding-model.ts";
import type { Backend } from "../../ports/backend.ts";
import type { ChatModel } from "../../ports/chat-model.ts";
import type { Embedder } from "../../ports/embedder.ts";
import type { ModelHub } from "../../ports/model-hub.ts";
import { type BackendConfig, type Config, canEmbed, isBuiltInBackend } from "../config/config.ts";
import { TOKENS } from "../tokens.ts";
import type { CustomAdapters } from "./custom-adapters.ts";

/** Binds the sources of model files, and the back ends and providers that run models. */
export function bindModels(container: Container, custom: CustomAdapters, dataDir: string): void {
  const { config } = custom;
  const builtins = { folder: join(dataDir, "models"), models: { [BUILTIN_TINY]: tinyModelFiles } };
  container.bind(TOKENS.tensorFiles).toConstantValue(safetensorsFiles);
  container
    .bind(TOKENS.folders)
    .toConstantValue(
      new Map(
        Object.entries(config.folders).map(([name, place]) => [
          name,
          typeof place === "string" ? new FolderArtifactStore(place) : new HubFolder(place, config.env),
        ]),
      ),
    );
  container.bind(TOKENS.hub).toConstantValue(new HuggingFaceHub(config.env, builtins));
  container.bind(TOKENS.modelWriter).toConstantValue(new SafetensorsModelWriter());
  container.bind(TOKENS.ggufWriter).toConstantValue(new StreamingGgufWriter());
  container.bind(TOKENS.exportedWeights).toConstantValue(new ExportedWeightsFolder(join(dataDir, "exported-weights")));
  container.bind(TOKENS.classifierWriter).toConstantValue(new OnnxClassifierWriter());
  container.bind(TOKENS.tokenizers).toConstantValue(new FolderTokenizerLoader());
  container.bind(TOKENS.openProviderChat).toConstantValue((name, model) => providerChat(custom, name, model));
  container
    .bind(TOKENS.openEmbedder)
    .toConstantValue((pinned) => embedderFor(pinned, config, container.get(TOKENS.hub)));
  container
    .bind(TOKENS.backends)
    .toDynamicValue(
      (context) =>
        new Map([
          ...Object.entries(config.providers).flatMap(([name, provider]) =>
            isBuiltInBackend(provider) ? [[name, backendFor(name, provider, context)] as const] : [],
          ),
          ...custom.backends,
        ]),
    )
    .onDeactivation(async (backends) => {
      await Promise.all(Array.from(backends, ([name, backend]) => custom.backends.has(name) || backend.close()));
    });
}

function backendFor(name: string, provider: BackendConfig, context: ResolutionContext): Backend {
  const { engine, env } = context.get(TOKENS.config);
  switch (provider.type) {
    case "local":
      return new EngineBackend({
        hub: context.get(TOKENS.hub),
        artifacts: context.get(TOKENS.artifacts),
        settings: engine,
      });
    case "tinker": {
      const { base_url: baseUrl, api_key_env: variable, protocol_version: protocolVersion } = provider;
      const logger = context.get(TOKENS.logger);
      return new TinkerBackend({
        name,
        baseUrl,
        protocolVersion,
        apiKey: variable ? { variable, value: env[variable] } : undefined,
        env,
        warn: (message) => logger.warn(message),
      });
    }
  }
}

function providerChat(
  { config: { providers, env }, chatProviders }: CustomAdapters,
  name: string,
  model: string,
): ChatModel {
  const [settings, custom] = [providers[name], chatProviders.get(name)];
  if (custom && settings?.type === "custom")
    return new CustomChatModel(custom, settings.api_key_env, { name, model, env });
  if (!settings || settings.type === "custom" || isBuiltInBackend(settings)) {
    throw new TunesmithError("invalid_config", `The config no longer has the chat provider "${name}". Put it back.`);
  }
  return openProviderModel(settings, { name, model, env });
}

function embedderFor(pinned: PinnedEmbedder, config: Config, hub: ModelHub): Embedder {
  const { provider: name, model } = pinned;
  const { providers, engine, env } = config;
  const settings = providers[name];
  if (settings && canEmbed(settings)) {
    return openProviderEmbedder(settings, { name, model, env });
  }
  return model === BUILTIN_EMBEDDER ? hashEmbedder : new LocalEmbedder(pinned, hub, engine);
}
