import { inject, injectable } from "inversify";
import { TunesmithError } from "../../domain/errors.ts";
import { type ModelExport, type WeightFormat, weightFormatOf } from "../../domain/models/export.ts";
import { isChatOnly, type PinnedChatModel } from "../../domain/models/pinned-model.ts";
import type { Backend } from "../../ports/backend.ts";
import type { ExportedWeights } from "../../ports/exported-weights.ts";
import type { GgufWriter } from "../../ports/gguf-writer.ts";
import type { DownloadOptions, ModelHub } from "../../ports/model-hub.ts";
import { LOCAL_PROVIDER } from "../config/config.ts";
import { TOKENS } from "../tokens.ts";
import { checkpointWeights, nothingToExport } from "./checkpoint-weights.ts";
import type { LoadedModel } from "./models.ts";
import type { ChatSampler } from "./sampler-chat-model.ts";

/** Samples from a checkpoint's weights as an export rounds them. The engine runs them, wherever they were trained. */
@injectable()
export class ExportedSamplers {
  constructor(
    @inject(TOKENS.backends) private readonly backends: ReadonlyMap<string, Backend>,
    @inject(TOKENS.hub) private readonly hub: ModelHub,
    @inject(TOKENS.ggufWriter) private readonly ggufWriter: GgufWriter,
    @inject(TOKENS.exportedWeights) private readonly exportedWeights: ExportedWeights,
  ) {}

  /** Checks that a model's export can be run, and returns the model as that export has it. */
  async pin(pinned: PinnedChatModel, request: ModelExport): Promise<PinnedChatModel> {
    if (pinned.tuned && !pinned.tuned.checkpoint) {
      const message = `${request.model} has no trained weights of a language model, so there is no rounding to score.`;
      throw new TunesmithError("invalid_request", message);
    }
    if (isChatOnly(pinned) || !pinned.samplerPath) throw nothingToExport(request.model);
    const exported = weightFormatOf(request);
    await this.engine().describe(pinned.base);
    if (exported.format === "gguf")
      await this.ggufWriter.describe((await this.hub.fetch(pinned.base, "description")).path);
    // A tune run's model is held to its labels or its schema, and an export is not.
    const tuned = pinned.tuned && { ...pinned.tuned, constraint: undefined };
    return { ...pinned, tuned, exported };
  }

  async open(name: string, model: LoadedModel, as: WeightFormat, fetching?: DownloadOptions): Promise<ChatSampler> {
    const { base, steering } = model.pinned;
    const weights = await checkpointWeights(name, model, as, fetching?.signal);
    const { path: baseFolder } = await this.hub.fetch(base, "weights", fetching);
    const { path, remove } = await this.exportedWeights.write(weights, baseFolder, as, fetching?.signal);
    try {
      // llama.cpp rounds the activations that it multiplies by Q8_0 weights too, and that changes replies as well.
      const request = { model: { source: path }, steering, int8: as.dtype === "q8_0" };
      const sampler = await this.engine().openSampler(request, fetching);
      return { ...sampler, close: () => sampler.close().finally(remove) };
    } catch (error) {
      await remove();
      throw error;
    }
  }

  private engine(): Backend {
    const engine = this.backends.get(LOCAL_PROVIDER);
    if (engine) return engine;
    throw new TunesmithError("invalid_config", `An export is run by the provider "${LOCAL_PROVIDER}". Put it back.`);
  }
}
