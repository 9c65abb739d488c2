"""Writes a SmolLM2 folder as GGUF. conda-forge's llama.cpp comes without its converter."""

import json
import os
import sys
from pathlib import Path

import gguf
from safetensors.torch import load_file

job = json.load(sys.stdin)
folder = Path(job["folder"])
config, tokenizer, chat = (json.loads((folder / f"{name}.json").read_text()) for name in ["config", "tokenizer", "tokenizer_config"])
heads = dict(q_proj=config["num_attention_heads"], k_proj=config["num_key_value_heads"])

writer = gguf.GGUFWriter(job["gguf"] + ".part", "llama")
writer.add_block_count(config["num_hidden_layers"])
writer.add_context_length(config["max_position_embeddings"])
writer.add_embedding_length(config["hidden_size"])
writer.add_feed_forward_length(config["intermediate_size"])
writer.add_head_count(heads["q_proj"])
writer.add_head_count_kv(heads["k_proj"])
writer.add_rope_freq_base(config["rope_theta"])
writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
controls = {token["content"] for token in tokenizer["added_tokens"]}
writer.add_tokenizer_model("gpt2")
writer.add_tokenizer_pre("smollm")
writer.add_token_list(tokens)
writer.add_token_types([gguf.TokenType.CONTROL if token in controls else gguf.TokenType.NORMAL for token in tokens])
writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in tokenizer["model"]["merges"]])
writer.add_bos_token_id(config["bos_token_id"])
writer.add_eos_token_id(config["eos_token_id"])
writer.add_add_bos_token(False)
writer.add_chat_template(chat["chat_template"])

names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
for name, tensor in load_file(folder / "model.safetensors").items():
    values = tensor.float().numpy()
    if count := heads.get(name.split(".")[-2]):
        # llama.cpp rotates neighbouring channels together, where transformers pairs a head's two halves.
        values = values.reshape(count, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
    kind = gguf.GGMLQuantizationType[job["type"] if values.ndim == 2 else "F32"]
    writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), gguf.quantize(values, kind), raw_dtype=kind)

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
os.replace(job["gguf"] + ".part", job["gguf"])
print("null")
