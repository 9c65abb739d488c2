"""Saves a model of the given shape with random weights. Speed and memory do not depend on the values."""

import json
import sys

import torch
from transformers import AutoConfig, AutoModelForCausalLM

job = json.load(sys.stdin)
with torch.device("meta"):
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(**job["config"]), dtype=torch.bfloat16)
model.to_empty(device="cpu").tie_weights()
# Drawing billions of numbers takes minutes, so each matrix repeats the same few million.
values = (0.02 * torch.randn(4_000_037)).bfloat16()
for parameter in model.parameters():
    for part in parameter.data.view(-1).split(len(values)):
        part.copy_(values[: len(part)] if parameter.dim() > 1 else torch.ones(len(part)))
model.save_pretrained(job["folder"], max_shard_size="2GB")
print("null")
