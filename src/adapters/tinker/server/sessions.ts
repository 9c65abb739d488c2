import { z } from "zod";
import type { LocalModels } from "../../../app/serving/tinker/local-models.ts";
import type { TinkerSessions } from "../../../app/serving/tinker/sessions.ts";
import { type ApiServer, idParams } from "../../http/api.ts";
import { REQUESTS, type ReplyBody } from "../wire/messages.ts";
import { PROTOBUF } from "../wire/protobuf.ts";
import { failureReply } from "./errors.ts";

/** Every optional feature is turned off explicitly, in case a later Tinker SDK turns one on by default. */
const CLIENT_CONFIG: ReplyBody<"clientConfig"> = {
  pjwt_auth_enabled: false,
  proto_compress_fwdbwd: false,
  use_pyqwest_transport: false,
  sample_use_retrieve_futures: false,
  sample_join_sampling_session: false,
  custom_loss_server_side: false,
  image_asset_pointers_enabled: false,
};

/** Adds the routes for the client's handshake, for sessions, and for polling futures. */
export function sessionRoutes(api: ApiServer, sessions: TinkerSessions, models: LocalModels): void {
  api.get("/healthz", () => ({ status: "ok" }));
  api.post("/client/config", () => CLIENT_CONFIG);
  api.post("/client/dynamic_config", () => ({ sample_cancel_enabled: false }));
  // Telemetry is accepted and discarded, because rejecting it would only make the SDK retry.
  api.post("/telemetry", () => ({ status: "accepted" }));

  const querystring = z.object({ model_name: z.string().optional() });
  api.get(
    "/get_server_capabilities",
    { schema: { querystring } },
    async ({ query }): Promise<ReplyBody<"capabilities">> => {
      const supported_models = (await models.catalogue(query.model_name)).map(({ name, contextLength }) => ({
        model_name: name,
        max_context_length: contextLength,
        trainable: true,
        sampleable: true,
      }));
      return { supported_models };
    },
  );

  api.post("/create_session", (): ReplyBody<"session"> => ({ session_id: sessions.create() }));

  api.post("/session_heartbeat", { schema: { body: REQUESTS.session_heartbeat } }, ({ body }) => {
    sessions.get(body.session_id);
    return {};
  });

  api.post("/sessions/:id/finish", { schema: { params: idParams } }, async ({ params }) => {
    await sessions.finish(params.id);
    return {};
  });

  api.post("/retrieve_future", { schema: { body: REQUESTS.retrieve_future } }, async (request, reply) => {
    const { request_id } = request.body;
    const outcome = await sessions.poll(request_id);
    if (outcome === "pending") return reply.status(408).send({ type: "try_again", request_id, queue_state: "active" });
    if (outcome === "gone") {
      return reply.status(410).send({ detail: `The result of ${request_id} is no longer kept, or its session ended.` });
    }
    if (outcome.status === "rejected") return failureReply(outcome.reason, request);
    return outcome.value instanceof Uint8Array ? reply.type(PROTOBUF).send(outcome.value) : outcome.value;
  });
}
