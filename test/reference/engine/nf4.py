"""Quantizes the numbers on stdin to NF4 with bitsandbytes."""

import json
import sys

import torch
from bitsandbytes.functional import quantize_4bit

codes, state = quantize_4bit(torch.tensor(json.load(sys.stdin)), blocksize=64, quant_type="nf4")
print(json.dumps(dict(codes=codes.flatten().tolist(), scales=state.absmax.tolist())))
