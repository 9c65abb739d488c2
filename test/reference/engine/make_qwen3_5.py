"""Writes four random layers in the shape of Qwen3.5-0.8B, with PEFT's logprobs and LoRA gradients for long texts.

It reads the folder to write to from stdin, as JSON. The files are those of make_fixtures.py.
"""

import json
import math
import sys
from pathlib import Path

import torch
import transformers
from peft import LoraConfig, get_peft_model
from safetensors.torch import save_file

VOCABULARY = 2048
folder = Path(json.load(sys.stdin))
torch.manual_seed(0)
config = transformers.Qwen3_5TextConfig(
    vocab_size=VOCABULARY, hidden_size=1024, intermediate_size=3584, num_hidden_layers=4, num_attention_heads=8,
    num_key_value_heads=2, linear_num_value_heads=16, tie_word_embeddings=True,
    rope_parameters=dict(rope_type="default", rope_theta=1e7, partial_rotary_factor=0.25),
)  # fmt: skip
model = transformers.AutoModelForCausalLM.from_config(config)
for name, parameter in model.named_parameters():
    # With these steps and rates of up to 16, some heads forget within a token and some remember for thousands.
    if name.endswith("dt_bias"):
        parameter.data = torch.linspace(math.log(1e-4), 0, len(parameter)).exp().expm1().log()
    if name.endswith("conv1d.weight"):
        torch.nn.init.normal_(parameter, std=0.3)
model.to(torch.bfloat16).save_pretrained(folder)

model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
model = get_peft_model(model, LoraConfig(r=16, lora_alpha=32, target_modules="all-linear")).eval()
adapter = {name.replace(".default", ""): p for name, p in model.named_parameters() if p.requires_grad}
for parameter in adapter.values():
    torch.nn.init.normal_(parameter, std=0.01)

# A run of one token gives equal keys, which are the hardest case for solving a chunk.
long = torch.randint(VOCABULARY, (1001,)).tolist()
long[600:750] = [7] * 150
data = []
for tokens in [long, long[:100] + torch.randint(VOCABULARY, (90,)).tolist(), long[:30] + [1, 2, 3]]:
    logits = model(torch.tensor([tokens[:-1]])).logits[0]
    logprobs = logits.log_softmax(-1).gather(1, torch.tensor(tokens[1:])[:, None])[:, 0]
    (-logprobs.sum()).backward()
    data.append(dict(input=tokens[:-1], targets=tokens[1:], weights=[1] * len(logprobs), logprobs=logprobs.tolist()))

prompt = long[:960]
with torch.no_grad():
    decoded = model.generate(
        torch.tensor([prompt]), max_new_tokens=40, do_sample=False, output_logits=True, return_dict_in_generate=True
    )
greedy = decoded.sequences[0, len(prompt) :].tolist()
greedy_logprobs = [logits[0].log_softmax(-1).max().item() for logits in decoded.logits]

save_file({name: p.detach() for name, p in adapter.items()}, folder / "adapter_model.safetensors")
save_file({name: p.grad for name, p in adapter.items()}, folder / "gradients.safetensors")
(folder / "adapter_config.json").write_text(json.dumps(dict(r=16, lora_alpha=32)))
(folder / "expected.json").write_text(json.dumps(dict(data=data, prompt=prompt, greedy=greedy)))
print(json.dumps(greedy_logprobs))
