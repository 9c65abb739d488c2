"""Writes PyTorch's gradient of every weight of each fixture model, for the data in its expected.json."""

import json
import sys
from pathlib import Path

import torch
import transformers
from safetensors.torch import save_file

job = json.load(sys.stdin)

for name in job["names"]:
    folder = Path(job["fixtures"]) / name
    config = transformers.AutoConfig.from_pretrained(folder)
    has_vision = hasattr(config, "vision_config")
    loader = transformers.AutoModelForImageTextToText if has_vision else transformers.AutoModelForCausalLM
    # The fixture's adapter is left behind, or transformers would load it too.
    bare = Path(job["out"]) / name
    bare.mkdir()
    for file in [folder / "config.json", *folder.glob("model*")]:
        (bare / file.name).write_bytes(file.read_bytes())
    model = loader.from_pretrained(bare, dtype=torch.float32).eval()
    for datum in json.loads((folder / "expected.json").read_text())["data"]:
        logprobs = model(input_ids=torch.tensor([datum["input"]])).logits[0].log_softmax(-1)
        chosen = logprobs.gather(1, torch.tensor(datum["targets"])[:, None])[:, 0]
        (-chosen * torch.tensor(datum["weights"])).sum().backward()
    gradients = {key: weight.grad for key, weight in model.named_parameters() if weight.grad is not None}
    save_file(gradients, bare / "gradients.safetensors")

print("null")
