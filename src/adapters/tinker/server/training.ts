import { randomUUID } from "node:crypto";
import { z } from "zod";
import type { TinkerCheckpoints } from "../../../app/serving/tinker/checkpoints.ts";
import type { OpenModel } from "../../../app/serving/tinker/hosted-model.ts";
import type { TinkerSampling } from "../../../app/serving/tinker/sampling.ts";
import type { TinkerTraining } from "../../../app/serving/tinker/training.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import type { CheckpointKind } from "../../../domain/serving/tinker-records.ts";
import type { Api } from "../../http/api.ts";
import { type ParsedRequest, REQUESTS, type ReplyBody } from "../wire/messages.ts";
import { decodePassPosition, decodePassRequest, encodePassResult, WEIGHTED_ONLY_HEADER } from "../wire/passes.ts";
import { invalidRequest, PROTOBUF } from "../wire/protobuf.ts";
import { adamFrom, GRAD_NORM_METRIC } from "../wire/settings.ts";
import { futureOf, metadataFrom, read } from "./requests.ts";

const turnSchema = z.looseObject({ model_id: z.string(), seq_id: z.int().positive() });

/** The requests that take turns on a model. Each is read in its turn, so one that is refused leaves no gap. */
export function trainingRoutes(
  api: Api,
  training: TinkerTraining,
  sampling: TinkerSampling,
  checkpoints: TinkerCheckpoints,
): void {
  function inTurn<Schema extends z.ZodType>(
    route: string,
    schema: Schema,
    work: (body: z.output<Schema>, model: OpenModel) => Promise<object>,
  ): void {
    api.post(route, { schema: { body: turnSchema } }, ({ body }) => {
      const turn = { modelId: body.model_id, seqId: body.seq_id };
      return futureOf(training.inTurn(turn, (model) => work(read(schema, body), model)));
    });
  }

  async function save(
    kind: CheckpointKind,
    body: ParsedRequest<"save_weights">,
    model: OpenModel,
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
    const receipt = training.inTurn(decodePassPosition(body), async ({ trainer, signal }) => {
      const { data, loss, forwardOnly } = decodePassRequest(body);
      const options = { loss, everyPosition, signal };
      return encodePassResult(
        await (forwardOnly ? trainer.forward(data, options) : trainer.forwardBackward(data, options)),
      );
    });
    return futureOf(receipt);
  });

  inTurn("/optim_step", REQUESTS.optim_step, async (body, { trainer }): Promise<ReplyBody<"optimStep">> => {
    const { gradNorm } = await trainer.optimStep(adamFrom(body.adam_params));
    // JSON has no NaN, and the SDK refuses a null.
    if (gradNorm !== undefined && !Number.isFinite(gradNorm)) throw diverged();
    return { metrics: gradNorm === undefined ? {} : { [GRAD_NORM_METRIC]: gradNorm } };
  });

  inTurn("/save_weights", REQUESTS.save_weights, (body, model) => save("weights", body, model));

  // These two have no `overwrite` to ask for, and a client that resumes may well save a name again.
  inTurn("/save_weights_external", REQUESTS.save_weights_external, (body, model) =>
    save("external_weights", { ...body, overwrite: true }, model),
  );

  inTurn("/save_weights_for_sampler", REQUESTS.save_weights_for_sampler, async (body, model) => {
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
