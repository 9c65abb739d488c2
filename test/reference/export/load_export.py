"""Loads exported folders as their users would, and gives the logprobs of some tokens under each."""

import json
import sys
import warnings
from pathlib import Path

import torch
from peft import PeftModel
from safetensors.torch import load_file
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText, AutoTokenizer


def logprobs(model, tokens):
    ids = torch.tensor([tokens])
    with torch.no_grad():
        return model.eval()(ids[:, :-1]).logits[0].log_softmax(-1).gather(1, ids[0, 1:, None])[:, 0].tolist()


def assert_rounded(folder, exact_folder):
    rounded, exact = (load_file(Path(each) / "model.safetensors") for each in (folder, exact_folder))
    for name, tensor in rounded.items():
        assert torch.equal(tensor, exact[name].to(tensor.dtype)), name


def load(case):
    if "rounded_from" in case:
        assert_rounded(case["model"], case["rounded_from"])
    has_tower = hasattr(AutoConfig.from_pretrained(case["model"]), "vision_config")
    loader = AutoModelForImageTextToText if has_tower else AutoModelForCausalLM
    # Widened, so that what is measured is the stored weights and not 16-bit arithmetic.
    model, report = loader.from_pretrained(case["model"], dtype=torch.float32, output_loading_info=True)
    assert not any(report.values()), report
    if "adapter" in case:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", message=".*missing adapter keys")
            model = PeftModel.from_pretrained(model, case["adapter"])
    tokens = case.get("tokens")
    if tokens is None:
        tokenizer = AutoTokenizer.from_pretrained(case["model"])
        tokens = tokenizer.apply_chat_template(case["messages"], return_dict=False)
    return {"tokens": tokens, "logprobs": logprobs(model, tokens)}


json.dump([load(case) for case in json.load(sys.stdin)], sys.stdout)
