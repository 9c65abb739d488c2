import { randomUUID } from "node:crypto";
import type { TinkerSampling } from "../../../app/serving/tinker/sampling.ts";
import { type ApiServer, idParams } from "../../http/api.ts";
import { REQUESTS, type ReplyBody } from "../wire/messages.ts";
import { invalidRequest } from "../wire/protobuf.ts";
import { encodeSampleResult, sampleRequestFrom } from "../wire/samples.ts";
import { checkAtMost } from "./errors.ts";

const MAX_SAMPLES = 4096;

export function samplingRoutes(api: ApiServer, sampling: TinkerSampling): void {
  api.post(
    "/create_sampling_session",
    { schema: { body: REQUESTS.create_sampling_session } },
    async ({ body }): Promise<ReplyBody<"samplingSession">> => {
      const weights = { baseModel: body.base_model ?? undefined, modelPath: body.model_path ?? undefined };
      return { sampling_session_id: await sampling.open(body.session_id, body.sampling_session_seq_id, weights) };
    },
  );

  api.get("/samplers/:id", { schema: { params: idParams } }, ({ params: { id } }) => {
    const { baseModel, modelPath } = sampling.infoOf(id);
    return { sampler_id: id, base_model: baseModel, model_path: modelPath };
  });

  api.post("/asample", { schema: { body: REQUESTS.asample } }, ({ body }): ReplyBody<"future"> => {
    const samplerId = body.sampling_session_id;
    if (!samplerId) throw invalidRequest("sampling_session_id is required. Get one from create_sampling_session.");
    checkAtMost("num_samples", body.num_samples, MAX_SAMPLES);
    const { eosIds, contextLength = Number.MAX_SAFE_INTEGER } = sampling.infoOf(samplerId);
    const { maxTokens = contextLength, stop = eosIds, ...request } = sampleRequestFrom(body);

    const requestId = sampling.submit(samplerId, String(body.seq_id ?? randomUUID()), async (sampler, signal) => {
      const [rollouts, promptLogprobs] = await Promise.all([
        sampler.sample({ ...request, maxTokens, stop }, signal),
        body.prompt_logprobs ? sampler.logprobs(request.prompt, signal) : undefined,
      ]);
      return encodeSampleResult({ rollouts, promptLogprobs });
    });
    const sample_sequence_ids = Array.from({ length: request.count }, (_, index) => `${requestId}:${index}`);
    return { request_id: requestId, sample_sequence_ids };
  });
}
