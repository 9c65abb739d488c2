import type { Container } from "inversify";
import { TinkerCheckpoints } from "../../../app/serving/tinker/checkpoints.ts";
import { TinkerDownloads } from "../../../app/serving/tinker/downloads.ts";
import { LocalModels } from "../../../app/serving/tinker/local-models.ts";
import { TinkerSampling } from "../../../app/serving/tinker/sampling.ts";
import { TinkerSessions } from "../../../app/serving/tinker/sessions.ts";
import { TinkerTraining } from "../../../app/serving/tinker/training.ts";
import { TOKENS } from "../../../app/tokens.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import type { ApiServer } from "../../http/api.ts";
import { parseJsonBody } from "../../http/json-body.ts";
import { PROTOBUF } from "../wire/protobuf.ts";
import { checkpointRoutes, downloadRoutes } from "./checkpoints.ts";
import { sendTinkerError } from "./errors.ts";
import { samplingRoutes } from "./sampling.ts";
import { sessionRoutes } from "./sessions.ts";
import { modelRoutes, trainingRoutes } from "./training.ts";

/** Serves Tinker's protocol under /api/v1. */
export async function tinkerApi(server: ApiServer, container: Container): Promise<void> {
  const { limits } = container.get(TOKENS.config);
  const [sessions, models] = [container.get(TinkerSessions), container.get(LocalModels)];
  const [training, sampling] = [container.get(TinkerTraining), container.get(TinkerSampling)];
  const checkpoints = container.get(TinkerCheckpoints);

  const routes = async (api: ApiServer): Promise<void> => {
    api.addHook("onRoute", (route) => {
      route.schema = { ...route.schema, hide: true };
    });
    api.addHook("onClose", () => sessions.close());
    api.removeAllContentTypeParsers();
    api.addContentTypeParser(PROTOBUF, { parseAs: "buffer" }, async (_: unknown, bytes: Buffer) => bytes);
    api.addContentTypeParser("*", { parseAs: "string" }, async (_: unknown, text: string) =>
      parseJsonBody(quoteLongSeqId(text), limits.nesting),
    );
    api.setErrorHandler(sendTinkerError);
    api.setNotFoundHandler(({ method, url }) => {
      throw new TunesmithError("not_found", `tunesmith does not support ${method} ${url}. See docs/guides/serving.md.`);
    });

    sessionRoutes(api, sessions, models);
    modelRoutes(api, training, checkpoints, models);
    trainingRoutes(api, training, sampling, checkpoints);
    samplingRoutes(api, sampling);
    checkpointRoutes(api, checkpoints);
    downloadRoutes(api, container.get(TinkerDownloads));
  };
  // Requests are not logged, because each training step makes four and a download's URL contains a secret.
  await server.register(routes, { prefix: "/api/v1", logLevel: "warn" });
}

/**
 * Turns a long `seq_id` into a string. A cloned sampling client numbers its requests from above 2^53, where JSON.parse
 * would round consecutive ids to the same number.
 */
function quoteLongSeqId(json: string): string {
  return json.replace(/(?<=[{,]\s{0,8}"seq_id"\s{0,8}:\s{0,8})\d{16,}/, '"$&"');
}
