/** Maps the name of a module in transformers to its name in llama.cpp. */

/** The modules outside the blocks, by the last part of their name. */
const OUTER: Readonly<Record<string, string>> = {
  embed_tokens: "token_embd",
  norm: "output_norm",
  lm_head: "output",
  // GPT-2
  wte: "token_embd",
  wpe: "position_embd",
  ln_f: "output_norm",
  // LFM2
  embedding_norm: "token_embd_norm",
  // Gemma 4
  embed_tokens_per_layer: "per_layer_token_embd",
  per_layer_model_projection: "per_layer_model_proj",
  per_layer_projection_norm: "per_layer_proj_norm",
};

const IN_BLOCK: Readonly<Record<string, string>> = {
  input_layernorm: "attn_norm",
  "self_attn.q_proj": "attn_q",
  "self_attn.k_proj": "attn_k",
  "self_attn.v_proj": "attn_v",
  "self_attn.o_proj": "attn_output",
  "self_attn.q_norm": "attn_q_norm",
  "self_attn.k_norm": "attn_k_norm",
  post_attention_layernorm: "ffn_norm",
  "mlp.gate_proj": "ffn_gate",
  "mlp.up_proj": "ffn_up",
  "mlp.down_proj": "ffn_down",
  // Phi-3
  "self_attn.qkv_proj": "attn_qkv",
  "mlp.gate_up_proj": "ffn_up",
  // Granite 4, whose gate and up are split before they are written
  "shared_mlp.input_linear": "ffn_gate_up",
  "shared_mlp.output_linear": "ffn_down",
  // Gemma
  pre_feedforward_layernorm: "ffn_norm",
  post_feedforward_layernorm: "post_ffw_norm",
  per_layer_input_gate: "inp_gate",
  per_layer_projection: "proj",
  post_per_layer_input_norm: "post_norm",
  layer_scalar: "layer_output_scale.weight",
  // Qwen3.5
  "linear_attn.in_proj_qkv": "attn_qkv",
  "linear_attn.in_proj_z": "attn_gate",
  "linear_attn.in_proj_a": "ssm_alpha",
  "linear_attn.in_proj_b": "ssm_beta",
  "linear_attn.conv1d": "ssm_conv1d",
  "linear_attn.dt_bias": "ssm_dt.bias",
  "linear_attn.A_log": "ssm_a",
  "linear_attn.norm": "ssm_norm",
  "linear_attn.out_proj": "ssm_out",
  // LFM2
  operator_norm: "attn_norm",
  "self_attn.out_proj": "attn_output",
  "self_attn.q_layernorm": "attn_q_norm",
  "self_attn.k_layernorm": "attn_k_norm",
  "conv.in_proj": "shortconv.in_proj",
  "conv.conv": "shortconv.conv",
  "conv.out_proj": "shortconv.out_proj",
  ffn_norm: "ffn_norm",
  "feed_forward.w1": "ffn_gate",
  "feed_forward.w3": "ffn_up",
  "feed_forward.w2": "ffn_down",
  // GPT-2
  ln_1: "attn_norm",
  "attn.c_attn": "attn_qkv",
  "attn.c_proj": "attn_output",
  ln_2: "ffn_norm",
  "mlp.c_fc": "ffn_up",
  "mlp.c_proj": "ffn_down",
};

/** The architectures in which `post_attention_layernorm` keeps its name. */
const KEEP_POST_ATTENTION = ["gemma3", "gemma4", "qwen35"];

/** Returns a weight's name in llama.cpp, or undefined if it has none. */
export function ggufTensorName(weight: string, architecture: string): string | undefined {
  const [, path = "", suffix = ""] = /^(.*?)(\.weight|\.bias)?$/.exec(weight) ?? [];
  const [, layer, module] = /\.(\d+)\.(.+)$/.exec(path) ?? [];
  if (module === "post_attention_layernorm" && KEEP_POST_ATTENTION.includes(architecture)) {
    return `blk.${layer}.post_attention_norm${suffix}`;
  }
  const name = module ? IN_BLOCK[module] : OUTER[path.slice(path.lastIndexOf(".") + 1)];
  return name && `${module ? `blk.${layer}.` : ""}${name}${suffix}`;
}
