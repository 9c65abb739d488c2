"""The perplexity that transformers gives the trained tokens of some blocks."""

import json
import math
import sys

import torch
from transformers import AutoModelForCausalLM

job = json.load(sys.stdin)
model = AutoModelForCausalLM.from_pretrained(job["model"], dtype=torch.float32).eval()
nats = count = 0
with torch.no_grad():
    for block in job["blocks"]:
        tokens, weights = torch.tensor(block["tokens"]), torch.tensor(block["weights"][1:])
        losses = torch.nn.functional.cross_entropy(model(tokens[None, :-1]).logits[0], tokens[1:], reduction="none")
        nats += (losses.double() * weights).sum().item()
        count += weights.sum().item()
print(json.dumps(dict(perplexity=math.exp(nats / count))))
