import { randomUUID } from "node:crypto";
import { z } from "zod";
import type { TinkerCheckpoints } from "../../../app/serving/tinker/checkpoints.ts";
import type { LoadedTrainer } from "../../../app/serving/tinker/hosted-model.ts";
import type { LocalModels } from "../../../app/serving/tinker/local-models.ts";
import type { TinkerSampling } from "../../../app/serving/tinker/sampling.ts";
import type { CreateModelRequest, FutureRef, TinkerTraining } from "../../../app/serving/tinker/training.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import type { CheckpointKind, UserMetadata } from "../../../domain/serving/tinker-records.ts";
import { validate } from "../../../domain/validation.ts";
import type { ApiServer } from "../../http/api.ts";
import { type ParsedRequest, REQUESTS, type ReplyBody } from "../wire/messages.ts";
import { decodePassPosition, decodePassRequest, encodePassResult, WEIGHTED_ONLY_HEADER } from "../wire/passes.ts";
import { invalidRequest, PROTOBUF } from "../wire/protobuf.ts";
import { adamFrom, GRAD_NORM_METRIC, loraFrom } from "../wire/settings.ts";
import { checkAtMost } from "./errors.ts";

/** The same default seed as an `sft` run's, so that both start from the same adapter weights. */
const DEFAULT_SEED = 0;
const MAX_RANK = 1024;

/** Adds the routes that create, describe and unload a Tinker client's models. */
export function modelRoutes(
  api: ApiServer,
  training: TinkerTraining,
  checkpoints: TinkerCheckpoints,
  models: LocalModels,
): void {
  api.post("/create_model", { schema: { body: REQUESTS.create_model } }, ({ body }) => {
    checkAtMost("lora_config.rank", body.lora_config.rank, MAX_RANK);
    return futureReply(
      training.create(createModelRequest(body), body.base_model, loraFrom(body.lora_config, DEFAULT_SEED)),
    );
  });

  api.post("/load_weights", { schema: { body: REQUESTS.load_weights } }, ({ body }) => {
    const state = { path: body.path, optimizer: body.optimizer };
    if ("model_id" in body) return futureReply(training.load({ modelId: body.model_id, seqId: body.seq_id }, state));
    return futureReply(
      training.createFrom(createModelRequest(body), { ...state, baseModel: body.base_model ?? undefined }),
    );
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
    futureReply(training.unload(body.model_id)),
  );
}

function createModelRequest(
  body: Pick<ParsedRequest<"create_model">, "session_id" | "model_seq_id" | "user_metadata">,
): CreateModelRequest {
  return { sessionId: body.session_id, number: body.model_seq_id, metadata: metadataFrom(body.user_metadata) };
}

const sequencedRequestSchema = z.looseObject({ model_id: z.string(), seq_id: z.int().positive() });

/**
 * Adds the routes whose requests run in seq_id order on a model. A body is validated only when its turn comes, so that
 * an invalid request leaves no gap in the sequence.
 */
export function trainingRoutes(
  api: ApiServer,
  training: TinkerTraining,
  sampling: TinkerSampling,
  checkpoints: TinkerCheckpoints,
): void {
  function sequencedRoute<Schema extends z.ZodType>(
    route: string,
    schema: Schema,
    work: (body: z.output<Schema>, model: LoadedTrainer) => Promise<object>,
  ): void {
    api.post(route, { schema: { body: sequencedRequestSchema } }, ({ body }) => {
      const position = { modelId: body.model_id, seqId: body.seq_id };
      return futureReply(training.enqueue(position, (model) => work(validate(schema, body, "invalid_request"), model)));
    });
  }

  async function save(
    kind: CheckpointKind,
    body: ParsedRequest<"save_weights">,
    model: LoadedTrainer,
  ): Promise<ReplyBody<"saved">> {
    const path = await checkpoints.save(model, {
      kind,
      name: body.path ?? randomUUID(),
      overwrite: body.overwrite,
      ttlSeconds: body.ttl_seconds ?? undefined,
      metadata: metadataFrom(body.user_metadata),
    });
    return { path };
  }

  api.post("/forward_backward", ({ body, headers }) => {
    if (!(body instanceof Uint8Array))
      throw invalidRequest(`Send this as ${PROTOBUF}, as the SDK does from version 0.25.`);
    const everyPosition = headers[WEIGHTED_ONLY_HEADER] === undefined;
    const future = training.enqueue(decodePassPosition(body), async ({ trainer, signal }) => {
      const { data, loss, forwardOnly } = decodePassRequest(body);
      const options = { loss, everyPosition, signal };
      return encodePassResult(
        await (forwardOnly ? trainer.forward(data, options) : trainer.forwardBackward(data, options)),
      );
    });
    return futureReply(future);
  });

  sequencedRoute("/optim_step", REQUESTS.optim_step, async (body, { trainer }): Promise<ReplyBody<"optimStep">> => {
    const { gradNorm } = await trainer.optimStep(adamFrom(body.adam_params));
    // A norm that is not finite is an error, because JSON has no NaN and Tinker's SDK rejects a null.
    if (gradNorm !== undefined && !Number.isFinite(gradNorm)) throw diverged();
    return { metrics: gradNorm === undefined ? {} : { [GRAD_NORM_METRIC]: gradNorm } };
  });

  sequencedRoute("/save_weights", REQUESTS.save_weights, (body, model) => save("weights", body, model));

  // The next two requests have no `overwrite` option, and a client that resumes may save the same name again.
  sequencedRoute("/save_weights_external", REQUESTS.save_weights_external, (body, model) =>
    save("external_weights", { ...body, overwrite: true }, model),
  );

  sequencedRoute("/save_weights_for_sampler", REQUESTS.save_weights_for_sampler, async (body, model) => {
    const number = body.sampling_session_seq_id ?? undefined;
    if (body.path || number === undefined) return save("sampler_weights", { ...body, overwrite: true }, model);
    return { sampling_session_id: await sampling.snapshot(model, number) };
  });
}

function diverged(): TunesmithError {
  return new TunesmithError(
    "diverged",
    "Training diverged: the gradient is no longer finite. Load a checkpoint, and lower the learning rate.",
  );
}

/** Converts metadata values to strings. Tinker's SDK sends values of any type, but can read back only strings. */
function metadataFrom(given: Record<string, unknown> | null | undefined): UserMetadata | undefined {
  const asText = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value));
  return given ? Object.fromEntries(Object.entries(given).map(([key, value]) => [key, asText(value)])) : undefined;
}

function futureReply({ requestId, modelId }: FutureRef): ReplyBody<"future"> {
  return { request_id: requestId, model_id: modelId };
}
