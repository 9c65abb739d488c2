import type { TinkerCheckpoints } from "../../../app/serving/tinker/checkpoints.ts";
import type { LocalModels } from "../../../app/serving/tinker/local-models.ts";
import type { NewModel, TinkerTraining } from "../../../app/serving/tinker/training.ts";
import type { Api } from "../../http/api.ts";
import { type ParsedRequest, REQUESTS } from "../wire/messages.ts";
import { loraFrom } from "../wire/settings.ts";
import { checkAtMost, futureOf, metadataFrom } from "./requests.ts";

/** As for an `sft` run, so that the two start from the same adapter. */
const DEFAULT_SEED = 0;
const MAX_RANK = 1024;

/** Making, describing and releasing a client's models. */
export function modelRoutes(
  api: Api,
  training: TinkerTraining,
  checkpoints: TinkerCheckpoints,
  models: LocalModels,
): void {
  api.post("/create_model", { schema: { body: REQUESTS.create_model } }, ({ body }) => {
    checkAtMost("lora_config.rank", body.lora_config.rank, MAX_RANK);
    return futureOf(training.create(newModel(body), body.base_model, loraFrom(body.lora_config, DEFAULT_SEED)));
  });

  api.post("/load_weights", { schema: { body: REQUESTS.load_weights } }, ({ body }) => {
    const state = { path: body.path, optimizer: body.optimizer };
    if ("model_id" in body) return futureOf(training.load({ modelId: body.model_id, seqId: body.seq_id }, state));
    return futureOf(training.createFrom(newModel(body), { ...state, baseModel: body.base_model ?? undefined }));
  });

  api.post("/get_info", { schema: { body: REQUESTS.get_info } }, async ({ body }) => {
    const { id, baseModel, pinned, shape } = await checkpoints.run(body.model_id);
    return {
      model_id: id,
      model_name: baseModel,
      model_data: { model_name: baseModel, tokenizer_id: await models.tokenizerOf(pinned) },
      is_lora: true,
      lora_rank: shape.rank,
    };
  });

  api.post("/unload_model", { schema: { body: REQUESTS.unload_model } }, ({ body }) =>
    futureOf(training.unload(body.model_id)),
  );
}

function newModel(
  body: Pick<ParsedRequest<"create_model">, "session_id" | "model_seq_id" | "user_metadata">,
): NewModel {
  return { sessionId: body.session_id, number: body.model_seq_id, metadata: metadataFrom(body.user_metadata) };
}
