"""Writes a small random model of each architecture, with the logprobs and LoRA gradients that PEFT gives for it.

It reads the folder to write to from stdin, as JSON. The committed fixtures are in test/fixtures/architectures.
"""

import json
import sys
from pathlib import Path

import torch
import transformers
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file, save_file

VOCABULARY = 48
LLAMA = dict(
    vocab_size=VOCABULARY, hidden_size=16, intermediate_size=24, num_hidden_layers=2, num_attention_heads=4,
    num_key_value_heads=2, head_dim=8, max_position_embeddings=256,
)  # fmt: skip
LLAMA3_ROPE = dict(
    rope_type="llama3", rope_theta=500.0, factor=8.0, low_freq_factor=1.0, high_freq_factor=4.0,
    original_max_position_embeddings=64,
)  # fmt: skip

NO_SPECIAL_TOKENS = dict(pad_token_id=None, bos_token_id=None, eos_token_id=None)
VARIANT = LLAMA | NO_SPECIAL_TOKENS
GRANITE = VARIANT | dict(
    head_dim=4, embedding_multiplier=3.0, residual_multiplier=0.6, attention_multiplier=0.2, logits_scaling=1.5
)  # fmt: skip
MINISTRAL3_ROPE = dict(
    rope_type="yarn", rope_theta=100.0, factor=8.0, original_max_position_embeddings=32, beta_fast=4.0, beta_slow=0.5,
    llama_4_scaling_beta=0.3,
)  # fmt: skip
PHI3_ROPE = dict(
    rope_type="longrope", rope_theta=500.0, partial_rotary_factor=0.75, short_factor=[1.0, 1.3, 2.0],
    long_factor=[2.0, 5.0, 9.0],
)  # fmt: skip
GEMMA3_ROPE = dict(
    full_attention=dict(rope_type="linear", factor=8.0, rope_theta=1000.0),
    sliding_attention=dict(rope_type="default", rope_theta=50.0),
)
QWEN3_5_ROPE = dict(rope_type="default", rope_theta=100.0, partial_rotary_factor=0.5, mrope_section=[1, 1, 0])
LOCAL_THEN_GLOBAL = ["sliding_attention", "full_attention"]
GEMMA4 = VARIANT | dict(pad_token_id=0, sliding_window=7, global_head_dim=16, final_logit_softcapping=4.0)
TOWER = dict(hidden_size=4, intermediate_size=4, num_hidden_layers=1, num_attention_heads=1, patch_size=2)

# The storage varies too, so that each way of saving weights is read at least once. A last number is a smaller
# spread of weights, for a model whose gradient would otherwise change wholly when its weights are rounded to 8 bits.
MODELS = {
    "llama3": (transformers.LlamaConfig(**LLAMA, rope_parameters=LLAMA3_ROPE), torch.bfloat16, "6KB"),
    "smollm2": (transformers.LlamaConfig(**LLAMA, tie_word_embeddings=True), torch.bfloat16, "1GB"),
    "mistral": (transformers.MistralConfig(**LLAMA, sliding_window=7), torch.float16, "1GB"),
    "qwen2": (transformers.Qwen2Config(**LLAMA), torch.float32, "1GB"),
    "qwen3": (transformers.Qwen3Config(**LLAMA, tie_word_embeddings=True), torch.bfloat16, "1GB"),
    "lfm2": (
        transformers.Lfm2Config(
            **LLAMA | dict(num_hidden_layers=4, intermediate_size=32),
            full_attn_idxs=[1, 3],
            block_multiple_of=8,
            conv_bias=True,
        ),
        torch.bfloat16,
        "1GB",
    ),
    "gpt2": (
        transformers.GPT2Config(
            vocab_size=VOCABULARY, n_embd=16, n_layer=2, n_head=2, n_positions=256, bos_token_id=0, eos_token_id=0
        ),
        torch.float16,
        "1GB",
    ),
    "smollm3": (
        transformers.SmolLM3Config(**VARIANT, no_rope_layer_interval=2, use_sliding_window=True, sliding_window=7),
        torch.bfloat16,
        "1GB",
        0.2,
    ),
    "phi3": (
        transformers.Phi3Config(
            **VARIANT | dict(num_attention_heads=2, num_key_value_heads=1, max_position_embeddings=2048),
            original_max_position_embeddings=256,
            rope_parameters=PHI3_ROPE,
            sliding_window=40,
        ),
        torch.bfloat16,
        "1GB",
    ),
    "granite": (transformers.GraniteConfig(**GRANITE), torch.bfloat16, "1GB"),
    "granite4": (
        transformers.GraniteMoeHybridConfig(
            **GRANITE,
            layer_types=["attention"] * 2,
            num_local_experts=0,
            shared_intermediate_size=20,
            position_embedding_type="rope",
            mamba_n_heads=2,
            tie_word_embeddings=True,
        ),
        torch.bfloat16,
        "1GB",
    ),
    "mistral3": (
        transformers.Mistral3Config(
            text_config=transformers.Ministral3Config(**VARIANT, rope_parameters=MINISTRAL3_ROPE),
            vision_config=TOWER | dict(model_type="pixtral", image_size=4, head_dim=4),
            image_token_index=VOCABULARY,
            tie_word_embeddings=False,
        ),
        torch.bfloat16,
        "1GB",
    ),
    "gemma3": (
        transformers.Gemma3Config(
            text_config=VARIANT
            | dict(layer_types=LOCAL_THEN_GLOBAL, sliding_window=7, query_pre_attn_scalar=12, rope_parameters=GEMMA3_ROPE),
            vision_config=TOWER | dict(image_size=4, vision_use_head=False),
            mm_tokens_per_image=1,
        ),
        torch.bfloat16,
        "1GB",
    ),
    # Like the small Gemma 4 models, with per-layer embeddings and layers that share keys and values.
    "gemma4": (
        transformers.Gemma4Config(
            text_config=GEMMA4
            | dict(num_hidden_layers=4, num_attention_heads=2, num_key_value_heads=1, layer_types=LOCAL_THEN_GLOBAL * 2)
            | dict(num_kv_shared_layers=2, use_double_wide_mlp=True)
            | dict(hidden_size_per_layer_input=24, vocab_size_per_layer_input=VOCABULARY),
            vision_config=TOWER | dict(num_key_value_heads=1, head_dim=4, position_embedding_size=4),
        ),
        torch.bfloat16,
        "1GB",
        0.15,
    ),
    # Like the large ones, whose global layers have fewer key heads, and take their values from the keys.
    "gemma4_text": (
        transformers.Gemma4TextConfig(
            **GEMMA4,
            layer_types=LOCAL_THEN_GLOBAL,
            hidden_size_per_layer_input=0,
            attention_k_eq_v=True,
            num_global_key_value_heads=1,
        ),
        torch.bfloat16,
        "1GB",
    ),
    # Each key head of the delta net serves two value heads. A head's output is normalized, and at the first token it
    # is a multiple of q . k, so with a small epsilon it jumps where that changes sign, which spoils finite differences.
    "qwen3_5": (
        transformers.Qwen3_5Config(
            text_config=VARIANT
            | dict(num_hidden_layers=3, layer_types=["linear_attention", "full_attention", "linear_attention"])
            | dict(linear_num_key_heads=2, linear_num_value_heads=4, linear_key_head_dim=6, linear_value_head_dim=4)
            | dict(rope_parameters=QWEN3_5_ROPE, tie_word_embeddings=True, rms_norm_eps=0.1),
            vision_config=dict(depth=1, num_heads=1, out_hidden_size=16, num_position_embeddings=4)
            | dict(hidden_size=4, intermediate_size=4, patch_size=2),
            tie_word_embeddings=True,
        ),
        torch.bfloat16,
        "1GB",
    ),
}


def write(folder, config, dtype, shard_size, std=0.3):
    torch.manual_seed(0)
    has_tower = hasattr(config, "vision_config")
    loader = transformers.AutoModelForImageTextToText if has_tower else transformers.AutoModelForCausalLM
    model = loader.from_config(config)
    for name, parameter in model.named_parameters():
        is_gain = parameter.dim() == 1 and name.endswith("weight")
        torch.nn.init.normal_(parameter, mean=float(is_gain), std=std)
        # Gemma 3 adds one to its gains. Gemma 4 scales neither attention nor outputs, and has small gains instead.
        if is_gain and config.model_type == "gemma3":
            parameter.data -= 1
        if config.model_type.startswith("gemma4") and name.endswith(("q_norm.weight", "k_norm.weight")):
            parameter.data /= 2
        if config.model_type == "gemma4" and ".post_" in name:
            parameter.data /= 4
        # Qwen3.5 adds one too, except in its delta nets. Their decay is slowed, so that a state outlasts a chunk.
        if is_gain and config.model_type == "qwen3_5" and "linear_attn" not in name:
            parameter.data -= 1
        if name.endswith("linear_attn.norm.weight"):
            parameter.data /= 4
        if name.endswith("A_log"):
            parameter.data += torch.linspace(-6, 0, len(parameter))
    for name, buffer in model.named_buffers():
        if name.endswith("layer_scalar"):
            buffer.uniform_(0.5, 1)
    model.to(dtype).save_pretrained(folder, max_shard_size=shard_size)
    (folder / "generation_config.json").unlink(missing_ok=True)
    if config.model_type == "qwen3_5":
        # Published checkpoints also hold layers for multi-token prediction, which transformers does not write.
        extra = {"mtp.layers.0.mlp.up_proj.weight": torch.ones(24, 16, dtype=dtype)}
        save_file(load_file(folder / "model.safetensors") | extra, folder / "model.safetensors", dict(format="pt"))

    model = loader.from_pretrained(folder, dtype=torch.float32)
    targets = r".*language_model.*(self_attn|linear_attn|mlp)\.\w+_proj\w*" if has_tower else "all-linear"
    model = get_peft_model(model, LoraConfig(r=2, lora_alpha=6, target_modules=targets)).eval()
    adapter = {name.replace(".default", ""): p for name, p in model.named_parameters() if p.requires_grad}
    # With B at its initial zero, the gradient of A would be zero whatever the code did.
    for parameter in adapter.values():
        torch.nn.init.normal_(parameter, std=0.1)

    # One sequence spans several attention tiles, and two share a start with it.
    long = torch.randint(VOCABULARY, (131,)).tolist()
    data = []
    texts = [long, long[:9] + torch.randint(VOCABULARY, (12,)).tolist(), long[:5], [3, 4]]
    if config.model_type == "qwen3_5":
        # These branch in a later chunk of the delta rule. The first is too long to stay inside that chunk.
        texts += [long[:start] + torch.randint(VOCABULARY, (more,)).tolist() for start, more in [(66, 70), (100, 3)]]
    for tokens in texts:
        weights = (torch.randint(-2, 5, (len(tokens) - 1,)) / 4).tolist()[:-1] + [1.0]
        logits = model(torch.tensor([tokens[:-1]])).logits[0]
        logprobs = logits.log_softmax(-1).gather(1, torch.tensor(tokens[1:])[:, None])[:, 0]
        (-logprobs * torch.tensor(weights)).sum().backward()
        data.append(dict(input=tokens[:-1], targets=tokens[1:], weights=weights, logprobs=logprobs.tolist()))

    greedy = list(long[:20])
    for _ in range(20):
        greedy.append(model(torch.tensor([greedy])).logits[0, -1].argmax().item())

    save_file({name: p.detach() for name, p in adapter.items()}, folder / "adapter_model.safetensors")
    save_file({name: p.grad for name, p in adapter.items()}, folder / "gradients.safetensors")
    (folder / "adapter_config.json").write_text(json.dumps(dict(r=2, lora_alpha=6)))
    (folder / "expected.json").write_text(json.dumps(dict(data=data, prompt=greedy[:20], greedy=greedy[20:])))


root = Path(json.load(sys.stdin))
for name, settings in MODELS.items():
    write(root / name, *settings)
print(json.dumps(list(MODELS)))
