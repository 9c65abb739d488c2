import { z } from "zod";
import type { RunHistory, TinkerCheckpoints } from "../../../app/serving/tinker/checkpoints.ts";
import { type CheckpointKind, type TinkerCheckpoint, tinkerPath } from "../../../domain/serving/tinker-records.ts";
import type { Api } from "../../http/api.ts";
import { REQUESTS, type ReplyBody } from "../wire/messages.ts";

const CHECKPOINT_TYPES: Record<CheckpointKind, string> = {
  weights: "training",
  sampler_weights: "sampler",
  external_weights: "external",
};

export const CHECKPOINT = "/training_runs/:runId/checkpoints/:kind/:name";

const ofRun = { params: z.object({ runId: z.string() }) };
export const ofCheckpoint = {
  params: ofRun.params.extend({ kind: z.enum(Object.keys(CHECKPOINT_TYPES) as CheckpointKind[]), name: z.string() }),
};
const sliced = {
  querystring: z.object({
    limit: z.coerce.number().int().min(1).default(100),
    offset: z.coerce.number().int().min(0).default(0),
  }),
};

/** Training runs and their checkpoints, which need no session. */
export function catalogueRoutes(api: Api, checkpoints: TinkerCheckpoints): void {
  api.post(
    "/weights_info",
    { schema: { body: REQUESTS.weights_info } },
    async ({ body }): Promise<ReplyBody<"weightsInfo">> => {
      const { baseModel, shape } = (await checkpoints.get(body.tinker_path)).run;
      return {
        base_model: baseModel,
        is_lora: true,
        lora_rank: shape.rank,
        train_attn: shape.trainAttention,
        train_mlp: shape.trainMlp,
        train_unembed: shape.trainUnembed,
      };
    },
  );

  api.get("/training_runs", { schema: sliced }, async ({ query }) => {
    const { items, total } = await checkpoints.histories(query);
    return { training_runs: items.map(runReply), cursor: { ...query, total_count: total } };
  });

  api.get("/training_runs/:runId", { schema: ofRun }, async ({ params }) =>
    runReply(await checkpoints.history(params.runId)),
  );

  api.get("/training_runs/:runId/checkpoints", { schema: ofRun }, async ({ params }) => ({
    checkpoints: (await checkpoints.history(params.runId)).checkpoints.map(checkpointReply),
  }));

  api.get("/checkpoints", { schema: sliced }, async ({ query }): Promise<ReplyBody<"checkpoints">> => {
    const { items, total } = await checkpoints.list(query);
    return { checkpoints: items.map(checkpointReply), cursor: { ...query, total_count: total } };
  });

  api.delete(CHECKPOINT, { schema: ofCheckpoint }, async ({ params }) => {
    await checkpoints.delete(tinkerPath(params));
    return {};
  });

  api.put(
    `${CHECKPOINT}/ttl`,
    { schema: { ...ofCheckpoint, body: REQUESTS.save_weights.pick({ ttl_seconds: true }) } },
    async ({ params, body }) => {
      await checkpoints.setTtl(tinkerPath(params), body.ttl_seconds ?? undefined);
      return {};
    },
  );
}

function runReply({ run, checkpoints }: RunHistory): object {
  const newest = (kind: CheckpointKind): object | undefined =>
    checkpoints.filter((checkpoint) => checkpoint.kind === kind).map(checkpointReply)[0];
  return {
    training_run_id: run.id,
    base_model: run.baseModel,
    model_owner: "tunesmith",
    is_lora: true,
    lora_rank: run.shape.rank,
    last_request_time: (checkpoints[0] ?? run).createdAt,
    last_checkpoint: newest("weights"),
    last_sampler_checkpoint: newest("sampler_weights"),
    user_metadata: run.metadata,
  };
}

function checkpointReply(checkpoint: TinkerCheckpoint): ReplyBody<"checkpoints">["checkpoints"][number] {
  return {
    checkpoint_id: `${checkpoint.kind}/${checkpoint.name}`,
    checkpoint_type: CHECKPOINT_TYPES[checkpoint.kind],
    time: checkpoint.createdAt,
    tinker_path: tinkerPath(checkpoint),
    expires_at: checkpoint.expiresAt,
    user_metadata: checkpoint.metadata,
  };
}
