import type { Container } from "inversify";
import { TinkerCheckpoints } from "../../../app/serving/tinker/checkpoints.ts";
import { TinkerDownloads } from "../../../app/serving/tinker/downloads.ts";
import { LocalModels } from "../../../app/serving/tinker/local-models.ts";
import { TinkerSampling } from "../../../app/serving/tinker/sampling.ts";
import { TinkerSessions } from "../../../app/serving/tinker/sessions.ts";
import { TinkerTraining } from "../../../app/serving/tinker/training.ts";
import { TOKENS } from "../../../app/tokens.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import type { Api } from "../../http/api.ts";
import { parseJsonBody } from "../../http/json-body.ts";
import { PROTOBUF } from "../wire/protobuf.ts";
import { catalogueRoutes } from "./catalogue.ts";
import { downloadRoutes } from "./downloads.ts";
import { sendError } from "./errors.ts";
import { modelRoutes } from "./models.ts";
import { samplingRoutes } from "./sampling.ts";
import { sessionRoutes } from "./sessions.ts";
import { trainingRoutes } from "./training.ts";

/** Serves Tinker's protocol under /api/v1. */
export async function tinkerApi(server: Api, container: Container): Promise<void> {
  const { limits } = container.get(TOKENS.config);
  const [sessions, models] = [container.get(TinkerSessions), container.get(LocalModels)];
  const [training, sampling] = [container.get(TinkerTraining), container.get(TinkerSampling)];
  const checkpoints = container.get(TinkerCheckpoints);

  const routes = async (api: Api): Promise<void> => {
    api.addHook("onRoute", (route) => {
      route.schema = { ...route.schema, hide: true };
    });
    api.addHook("onClose", () => sessions.close());
    api.removeAllContentTypeParsers();
    api.addContentTypeParser(PROTOBUF, { parseAs: "buffer" }, async (_: unknown, bytes: Buffer) => bytes);
    api.addContentTypeParser("*", { parseAs: "string" }, async (_: unknown, text: string) =>
      parseJsonBody(quoteLongSeqId(text), limits.nesting),
    );
    api.setErrorHandler(sendError);
    api.setNotFoundHandler(({ method, url }) => {
      throw new TunesmithError("not_found", `tunesmith does not support ${method} ${url}. See docs/guides/serving.md.`);
    });

    sessionRoutes(api, sessions, models);
    modelRoutes(api, training, checkpoints, models);
    trainingRoutes(api, training, sampling, checkpoints);
    samplingRoutes(api, sampling);
    catalogueRoutes(api, checkpoints);
    downloadRoutes(api, container.get(TinkerDownloads));
  };
  // Requests go unlogged: a step takes four, and a download's URL is a secret.
  await server.register(routes, { prefix: "/api/v1", logLevel: "warn" });
}

/** A cloned sampling client counts from beyond 2^53, where JSON.parse would round neighbours to the same number. */
function quoteLongSeqId(json: string): string {
  return json.replace(/(?<=[{,]\s{0,8}"seq_id"\s{0,8}:\s{0,8})\d{16,}/, '"$&"');
}
