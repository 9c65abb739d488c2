"""Saves random adapters with PEFT, loads each again, and gives its logprobs and the gradient of their sum."""

import json
import sys

import torch
import transformers
from peft import LoraConfig, PeftModel, get_peft_model

job = json.load(sys.stdin)
answer, sys.stdout = sys.stdout, sys.stderr
tokens = torch.tensor([job["tokens"]])


def load(case):
    return getattr(transformers, case.get("loader", "AutoModelForCausalLM")).from_pretrained(case["base"], dtype=torch.float32)


def logprobs(model):
    return model(input_ids=tokens).logits[0, :-1].log_softmax(-1).gather(1, tokens[0, 1:, None])[:, 0]


results = []
for case in job["cases"]:
    torch.manual_seed(0)
    model = get_peft_model(load(case), LoraConfig(task_type="CAUSAL_LM", **case["config"]))
    for name, weight in model.named_parameters():
        # Training on text leaves the B matrices of a vision tower at zero.
        if "lora_B" in name and not any(part in name for part in ("visual", "vision", "multi_modal")):
            torch.nn.init.normal_(weight, std=0.1)
    model.to(getattr(torch, case.get("dtype", "float32"))).save_pretrained(case["adapter"])

    model = PeftModel.from_pretrained(load(case), case["adapter"], is_trainable=True).eval()
    adapted = logprobs(model)
    (-adapted.sum()).backward()
    gradients = {name.replace(".default", ""): each.grad for name, each in model.named_parameters() if each.grad is not None}
    with model.disable_adapter():
        plain = logprobs(model)
    norm = torch.cat([each.flatten() for each in gradients.values()]).norm().item()
    results.append({"logprobs": adapted.tolist(), "base": plain.tolist(), "gradient_norm": norm})
print(json.dumps(results), file=answer)
