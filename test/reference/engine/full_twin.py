"""Repeats our full fine-tuning in PyTorch, then loads our exported model and scores the first batch with it."""

import json
import sys

import torch
from transformers import AutoModelForCausalLM

job = json.load(sys.stdin)


def logprobs_of(model, data):
    longest = max(len(datum["input"]) for datum in data)
    padded = lambda key: torch.tensor([datum[key] + [0] * (longest - len(datum[key])) for datum in data])
    logprobs = model(padded("input")).logits.log_softmax(-1).gather(2, padded("targets")[..., None])[..., 0]
    return logprobs, padded("weights")


model = AutoModelForCausalLM.from_pretrained(job["model"], dtype=torch.float32).eval()
optimizer = torch.optim.AdamW(model.parameters(), lr=job["rate"], betas=(0.9, 0.95), eps=1e-8, weight_decay=0.01)
losses, norms = [], []
for batch in job["batches"]:
    logprobs, weights = logprobs_of(model, batch)
    loss = -(logprobs * weights).sum()
    loss.backward()
    norms.append(torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0).item())
    optimizer.step()
    optimizer.zero_grad()
    losses.append(loss.item())
del model, optimizer, loss, logprobs

with torch.no_grad():
    exported, report = AutoModelForCausalLM.from_pretrained(job["exported"], output_loading_info=True)
    assert not any(report.values()), report
    logprobs, weights = logprobs_of(exported.eval(), job["batches"][0])

print(json.dumps(dict(losses=losses, norms=norms, logprobs=logprobs[weights != 0].tolist())))
