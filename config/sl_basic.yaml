# Supervised fine-tuning on No Robots, with the settings of tinker-cookbook's sl_basic.
# It needs a provider named `tinker`; see docs/guides/training-remote.md.
#
#   tunesmith data import HuggingFaceH4/no_robots --split train
#   tunesmith train run config/sl_basic.yaml
kind: sft
base_model: Qwen/Qwen3.5-9B-Base
backend: tinker
dataset: no_robots
epochs: 1
batch_size: 128
drop_last: true
max_length: 32768
learning_rate: 2.0e-4
lora_rank: 32
train_unembed: true
test_size: 500 # from the training split, where the cookbook uses the test split
eval_every: 8
save_every: 20
