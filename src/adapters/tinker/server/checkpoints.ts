import { buffer } from "node:stream/consumers";
import type { FastifyRequest } from "fastify";
import { pack } from "tar-stream";
import { z } from "zod";
import type { RunWithCheckpoints, TinkerCheckpoints } from "../../../app/serving/tinker/checkpoints.ts";
import type { TinkerDownloads } from "../../../app/serving/tinker/downloads.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import { type CheckpointKind, type TinkerCheckpoint, tinkerPath } from "../../../domain/serving/tinker-records.ts";
import type { ApiServer } from "../../http/api.ts";
import { REQUESTS, type ReplyBody } from "../wire/messages.ts";

const CHECKPOINT_TYPES: Record<CheckpointKind, string> = {
  weights: "training",
  sampler_weights: "sampler",
  external_weights: "external",
};

const CHECKPOINT_ROUTE = "/training_runs/:runId/checkpoints/:kind/:name";

const runSchemas = { params: z.object({ runId: z.string() }) };
const checkpointSchemas = {
  params: runSchemas.params.extend({
    kind: z.enum(Object.keys(CHECKPOINT_TYPES) as CheckpointKind[]),
    name: z.string(),
  }),
};
const pageSchemas = {
  querystring: z.object({
    limit: z.coerce.number().int().min(1).default(100),
    offset: z.coerce.number().int().min(0).default(0),
  }),
};

/** Adds the routes that list and manage training runs and checkpoints. They need no session. */
export function checkpointRoutes(api: ApiServer, checkpoints: TinkerCheckpoints): void {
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

  api.get("/training_runs", { schema: pageSchemas }, async ({ query }) => {
    const { items, total } = await checkpoints.histories(query);
    return { training_runs: items.map(runReply), cursor: { ...query, total_count: total } };
  });

  api.get("/training_runs/:runId", { schema: runSchemas }, async ({ params }) =>
    runReply(await checkpoints.history(params.runId)),
  );

  api.get("/training_runs/:runId/checkpoints", { schema: runSchemas }, async ({ params }) => ({
    checkpoints: (await checkpoints.history(params.runId)).checkpoints.map(checkpointReply),
  }));

  api.get("/checkpoints", { schema: pageSchemas }, async ({ query }): Promise<ReplyBody<"checkpoints">> => {
    const { items, total } = await checkpoints.list(query);
    return { checkpoints: items.map(checkpointReply), cursor: { ...query, total_count: total } };
  });

  api.delete(CHECKPOINT_ROUTE, { schema: checkpointSchemas }, async ({ params }) => {
    await checkpoints.delete(tinkerPath(params));
    return {};
  });

  api.put(
    `${CHECKPOINT_ROUTE}/ttl`,
    { schema: { ...checkpointSchemas, body: REQUESTS.save_weights.pick({ ttl_seconds: true }) } },
    async ({ params, body }) => {
      await checkpoints.setTtl(tinkerPath(params), body.ttl_seconds ?? undefined);
      return {};
    },
  );
}

function runReply({ run, checkpoints }: RunWithCheckpoints): object {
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

const ARCHIVE = "checkpoint.tar";

/** Adds the routes that issue and serve download links. Older SDKs fetch one archive, and newer ones each file. */
export function downloadRoutes(api: ApiServer, downloads: TinkerDownloads): void {
  const linkTo = ({ protocol, host }: FastifyRequest, ticket: string, file: string): string =>
    `${protocol}://${host}${api.prefix}/downloads/${ticket}/${file}`;

  api.get(
    `${CHECKPOINT_ROUTE}/archive`,
    { schema: checkpointSchemas },
    async (request): Promise<ReplyBody<"archive">> => {
      const { ticket, expires } = await downloads.issue(tinkerPath(request.params), request.caller);
      return { url: linkTo(request, ticket, ARCHIVE), expires };
    },
  );

  api.get(`${CHECKPOINT_ROUTE}/external_weights_urls`, { schema: checkpointSchemas }, async (request) => {
    const { ticket, fileNames, expires } = await downloads.issue(tinkerPath(request.params), request.caller);
    return { urls: Object.fromEntries(fileNames.map((file) => [file, linkTo(request, ticket, file)])), expires };
  });

  api.get(
    "/downloads/:ticket/:file",
    { schema: { params: z.object({ ticket: z.string(), file: z.string() }) } },
    async ({ params: { ticket, file } }, reply) => {
      const files = await downloads.redeem(ticket);
      if (file === ARCHIVE) return reply.type("application/x-tar").send(await archiveOf(files));
      if (Object.hasOwn(files, file)) return reply.type("application/octet-stream").send(files[file]);
      throw new TunesmithError("not_found", `This checkpoint has no file ${file}.`);
    },
  );
}

/** Packs a checkpoint's files as Tinker does, with the marker file that tells its tools that none is missing. */
function archiveOf(files: Readonly<Record<string, Uint8Array>>): Promise<Buffer> {
  const archive = pack();
  for (const [name, bytes] of Object.entries(files)) archive.entry({ name }, bytes);
  archive.entry({ name: "checkpoint_complete" }, "");
  archive.finalize();
  return buffer(archive as AsyncIterable<Uint8Array>);
}
