"""Runs the encoder in each folder on its token ids, and returns the mean state as a unit vector."""

import json
import sys

import torch
from transformers import AutoModel


@torch.no_grad()
def embed(folder, ids):
    states = AutoModel.from_pretrained(folder)(input_ids=torch.tensor([ids])).last_hidden_state[0]
    return torch.nn.functional.normalize(states.mean(0), dim=0).tolist()


json.dump([embed(**case) for case in json.load(sys.stdin)], sys.stdout)
