import { z } from "zod";
import type { LocalModels } from "../../../app/serving/tinker/local-models.ts";
import type { TinkerSessions } from "../../../app/serving/tinker/sessions.ts";
import type { Api } from "../../http/api.ts";
import { REQUESTS, type ReplyBody } from "../wire/messages.ts";
import { PROTOBUF } from "../wire/protobuf.ts";
import { failureOf } from "./errors.ts";

/** Spelled out, so that a later SDK with other defaults still takes the plain paths. */
const CLIENT_CONFIG: ReplyBody<"clientConfig"> = {
  pjwt_auth_enabled: false,
  proto_compress_fwdbwd: false,
  use_pyqwest_transport: false,
  sample_use_retrieve_futures: false,
  sample_join_sampling_session: false,
  custom_loss_server_side: false,
  image_asset_pointers_enabled: false,
};

/** The handshake, the life of a session, and its futures. */
export function sessionRoutes(api: Api, sessions: TinkerSessions, models: LocalModels): void {
  api.get("/healthz", () => ({ status: "ok" }));
  api.post("/client/config", () => CLIENT_CONFIG);
  api.post("/client/dynamic_config", () => ({ sample_cancel_enabled: false }));
  // Thrown away. Refusing it would only make the SDK try again.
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

  api.post("/sessions/:id/finish", { schema: { params: z.object({ id: z.string() }) } }, async ({ params }) => {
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
    if (outcome.status === "rejected") return failureOf(outcome.reason, request);
    return outcome.value instanceof Uint8Array ? reply.type(PROTOBUF).send(outcome.value) : outcome.value;
  });
}
