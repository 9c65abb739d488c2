import { z } from "zod";

// The JSON messages of Tinker's protocol, as of SDK 0.43. Unknown keys are dropped, so that either side may be newer. A
// known option that would change the result, and that tunesmith does not support, is refused by name.

const count = z.int().nonnegative();
const metadata = z.record(z.string(), z.unknown()).nullish();
const unsupported = (what: string) => z.literal([0, false], `${what} is not supported.`).nullish();
const optimizerConfig = z.object({ type: z.literal("adamw", "only the adamw optimizer is supported.") }).nullish();

const newModel = { session_id: z.string(), model_seq_id: count, user_metadata: metadata };
const sequence = { model_id: z.string(), seq_id: count };
const saving = { ...sequence, path: z.string().nullish(), ttl_seconds: count.nullish(), user_metadata: metadata };
const loading = { path: z.string(), optimizer: z.boolean() };

const loraConfig = z
  .object({
    rank: z.int().positive(),
    seed: z.number().nullish(),
    train_attn: z.boolean().default(true),
    train_mlp: z.boolean().default(true),
    train_unembed: z.boolean().default(true),
  })
  .refine((lora) => lora.train_attn || lora.train_mlp || lora.train_unembed, "there is no layer to train.");

const beta = z.number().min(0).lt(1);
const adamParams = z.object(
  {
    learning_rate: z.number().nonnegative().default(1e-4),
    beta1: beta.default(0.9),
    beta2: beta.default(0.95),
    eps: z.number().nonnegative().default(1e-12),
    weight_decay: z.number().nonnegative().default(0),
    grad_clip_norm: z.number().nonnegative().default(0),
  },
  "only AdamParams are supported.",
);

const textChunk = z.object({
  type: z.literal("encoded_text", "only text is supported.").default("encoded_text"),
  tokens: z.array(count),
});

/** The body of each POST, by route. The body of `forward_backward` is protobuf: see passes.ts. */
export const REQUESTS = {
  "client/config": z.object({ sdk_version: z.string() }),
  "auth/token": z.object({}),
  create_session: z.object({
    tags: z.array(z.string()).default([]),
    user_metadata: metadata,
    sdk_version: z.string(),
    project_id: z.string().nullish(),
  }),
  session_heartbeat: z.object({ session_id: z.string() }),
  create_model: z.object({
    ...newModel,
    base_model: z.string(),
    lora_config: loraConfig,
    optimizer_config: optimizerConfig,
  }),
  get_info: z.object({ model_id: z.string() }),
  unload_model: z.object({ model_id: z.string() }),
  optim_step: z.object({ ...sequence, adam_params: adamParams }),
  save_weights: z.object({ ...saving, overwrite: z.boolean().default(false) }),
  /** This route saves a checkpoint if given a `path`, and opens a sampler if given a `sampling_session_seq_id`. */
  save_weights_for_sampler: z.object({
    ...saving,
    sampling_session_seq_id: count.nullish(),
    kind: z.literal("snapshot", "only snapshot samplers are supported.").default("snapshot"),
  }),
  /** Exports the weights for download. */
  save_weights_external: z.object({
    ...saving,
    age_encryption_recipients: z.array(z.string()).max(0, "encryption is not supported.").nullish(),
  }),
  /** This route creates a model from a checkpoint. Its older form is the first request to an existing model. */
  load_weights: z.union([
    z.object({ ...newModel, ...loading, base_model: z.string().nullish(), optimizer_config: optimizerConfig }),
    z.object({ ...sequence, ...loading }),
  ]),
  weights_info: z.object({ tinker_path: z.string() }),
  create_sampling_session: z.object({
    session_id: z.string(),
    sampling_session_seq_id: count,
    base_model: z.string().nullish(),
    model_path: z.string().nullish(),
  }),
  asample: z.object({
    sampling_session_id: z.string().nullish(),
    /** A cloned SDK client uses ids above 2^53, so a server must read them as text. */
    seq_id: z.union([z.number(), z.string()]).nullish(),
    base_model: z.string().nullish(),
    model_path: z.string().nullish(),
    prompt: z.object({ chunks: z.array(textChunk) }),
    num_samples: z.int().positive().default(1),
    sampling_params: z.object({
      max_tokens: z.int().positive().nullish(),
      seed: z.number().nullish(),
      stop: z.union([z.string(), z.array(z.string()), z.array(count)]).nullish(),
      temperature: z.number().nonnegative().default(1),
      top_k: z.int().default(-1),
      top_p: z.number().positive().max(1).default(1),
    }),
    prompt_logprobs: z.boolean().nullish(),
    topk_prompt_logprobs: unsupported("asking for the top k logprobs"),
    topk_sample_logprobs: unsupported("asking for the top k logprobs"),
    target_prompt_logprobs: unsupported("scoring other tokens than the prompt's"),
    prompt_alt_tokens_k: unsupported("sampling alternatives to the prompt"),
    prompt_logprobs_last_n: unsupported("scoring only the end of the prompt"),
    record_stability_info: unsupported("recording stability"),
  }),
  retrieve_future: z.object({ request_id: z.string(), allow_metadata_only: z.boolean().default(false) }),
};

export type TinkerRoute = keyof typeof REQUESTS;
/** The body of a request as a client sends it. */
export type TinkerRequestBody<R extends TinkerRoute> = z.input<(typeof REQUESTS)[R]>;
/** The body of a request after parsing, with its defaults filled in. */
export type ParsedRequest<R extends TinkerRoute> = z.output<(typeof REQUESTS)[R]>;

const checkpoint = z.object({
  checkpoint_id: z.string(),
  checkpoint_type: z.string(),
  time: z.string(),
  tinker_path: z.string(),
  size_bytes: z.number().nullish(),
  expires_at: z.string().nullish(),
  user_metadata: metadata,
});

/**
 * The response bodies. A queued request first returns a `future`, and its own response comes from `retrieve_future`.
 */
export const REPLIES = {
  clientConfig: z.looseObject({
    pjwt_auth_enabled: z.boolean().default(false),
    fwdbwd_max_chunk_len: z.int().positive().default(1024),
    fwdbwd_max_chunk_bytes_count: z.int().positive().default(5_000_000),
    sample_max_concurrent_requests: z.int().positive().default(2000),
  }),
  token: z.object({ jwt: z.string() }),
  session: z.object({
    session_id: z.string(),
    warning_message: z.string().nullish(),
    error_message: z.string().nullish(),
  }),
  capabilities: z.object({
    supported_models: z.array(z.object({ model_name: z.string().nullish(), max_context_length: z.int().nullish() })),
  }),
  future: z.object({
    request_id: z.string(),
    model_id: z.string().nullish(),
    sample_sequence_ids: z.array(z.string()).nullish(),
  }),
  tryAgain: z.object({ type: z.literal("try_again"), request_id: z.string(), queue_state: z.string().nullish() }),
  failure: z.object({ error: z.string(), category: z.string().nullish() }),
  model: z.object({ model_id: z.string() }),
  optimStep: z.object({ metrics: z.record(z.string(), z.number().nullable()).nullish() }),
  saved: z.object({ path: z.string() }),
  samplingSession: z.object({ sampling_session_id: z.string() }),
  weightsInfo: z.object({
    base_model: z.string(),
    is_lora: z.boolean(),
    lora_rank: z.int().nullish(),
    train_attn: z.boolean().nullish(),
    train_mlp: z.boolean().nullish(),
    train_unembed: z.boolean().nullish(),
  }),
  checkpoints: z.object({
    checkpoints: z.array(checkpoint),
    cursor: z.object({ offset: count, limit: count, total_count: count }).nullish(),
  }),
  fileUrls: z.object({ urls: z.record(z.string(), z.string()) }),
  archive: z.object({ url: z.string(), expires: z.string().nullish() }),
};

export type ReplyBody<Name extends keyof typeof REPLIES> = z.input<(typeof REPLIES)[Name]>;
