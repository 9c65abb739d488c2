import { fillUniform } from "../../domain/random.ts";
import { type FloatArray, floats, sizeOf } from "./graph/tensor.ts";
import { llama } from "./models/llama.ts";
import { llamaOptions } from "./models/llama-configs.ts";
import { writeSafetensors } from "./weights/safetensors.ts";

const CONTROL_TOKENS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"];

const CONFIG = {
  architectures: ["LlamaForCausalLM"],
  model_type: "llama",
  vocab_size: 256 + CONTROL_TOKENS.length,
  hidden_size: 64,
  intermediate_size: 192,
  num_hidden_layers: 2,
  num_attention_heads: 4,
  num_key_value_heads: 2,
  max_position_embeddings: 4096,
  rms_norm_eps: 1e-6,
  rope_theta: 10_000,
  tie_word_embeddings: false,
  bos_token_id: null,
  eos_token_id: 258,
};

const CHAT_TEMPLATE =
  "{% for message in messages %}{{ '<|im_start|>' + message.role + '\\n' + message.content + '<|im_end|>\\n' }}" +
  "{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}";

/** Returns `builtin/tiny` as Hugging Face model files. Never change the weights: stored adapters depend on them. */
export function tinyModelFiles(): Record<string, Uint8Array | string> {
  return {
    "config.json": JSON.stringify(CONFIG, null, 2),
    "model.safetensors": writeSafetensors(randomWeights()),
    "tokenizer.json": JSON.stringify(byteTokenizer()),
    "tokenizer_config.json": JSON.stringify({
      tokenizer_class: "PreTrainedTokenizerFast",
      eos_token: "<|im_end|>",
      pad_token: "<|endoftext|>",
      chat_template: CHAT_TEMPLATE,
    }),
  };
}

function randomWeights(): Map<string, FloatArray> {
  const { shape, projections } = llama(llamaOptions(CONFIG));
  const weights = new Map<string, FloatArray>();
  const random = (name: string, dims: number[], bound: number): void => {
    weights.set(`${name}.weight`, floats(fillUniform(new Float32Array(sizeOf(dims)), bound, [weights.size]), dims));
  };

  random("model.embed_tokens", [shape.vocabulary, shape.width], 0.5);
  // The output layer is frozen and its input is normalised, so this scale limits the confidence that training can
  // reach.
  random("lm_head", [shape.vocabulary, shape.width], 0.5);
  for (const { modules, inputWidth } of projections) {
    for (const { name, width } of modules) random(name, [width, inputWidth], inputWidth ** -0.5);
  }
  const norms = Array.from({ length: shape.layers }, (_, layer) => [
    `model.layers.${layer}.input_layernorm`,
    `model.layers.${layer}.post_attention_layernorm`,
  ]);
  for (const name of [...norms.flat(), "model.norm"]) {
    weights.set(`${name}.weight`, floats(new Float32Array(shape.width).fill(1)));
  }
  return weights;
}

/** Returns a tokenizer.json for byte-level BPE with no merges, in which a byte's token id is its value. */
function byteTokenizer(): object {
  // Byte-level vocabularies write a printable byte as itself, and any other as the next character from U+0100.
  let spare = 0x100;
  const spelling = (byte: number): string => {
    const visible = (byte > 0x20 && byte < 0x7f) || (byte > 0xa0 && byte !== 0xad);
    return String.fromCodePoint(visible ? byte : spare++);
  };
  const byteLevel = { type: "ByteLevel", add_prefix_space: false, trim_offsets: false, use_regex: false };
  return {
    version: "1.0",
    added_tokens: CONTROL_TOKENS.map((content, i) => ({
      id: 256 + i,
      content,
      special: true,
      single_word: false,
      lstrip: false,
      rstrip: false,
      normalized: false,
    })),
    normalizer: null,
    pre_tokenizer: byteLevel,
    post_processor: null,
    decoder: byteLevel,
    model: {
      type: "BPE",
      vocab: Object.fromEntries(Array.from({ length: 256 }, (_, byte) => [spelling(byte), byte])),
      merges: [],
    },
  };
}
