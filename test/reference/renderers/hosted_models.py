"""Prints the cookbook's renderers and learning rate for each model that has a calibrated rate."""

import json

from tinker_cookbook.hyperparam_utils import _lr_table, get_lr
from tinker_cookbook.model_info import get_recommended_renderer_names

models = _lr_table()["multipliers"]
print(json.dumps({name: {"renderers": get_recommended_renderer_names(name), "rate": get_lr(name)} for name in models}))
