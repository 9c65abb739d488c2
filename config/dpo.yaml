# DPO on UltraFeedback, with the hyperparameters of tinker-cookbook's DPO recipe.
# It needs a provider named `tinker`; see docs/guides/training-remote.md.
#
#   tunesmith data import argilla/ultrafeedback-binarized-preferences --name ultrafeedback-raw
#   tunesmith data derive ultrafeedback ultrafeedback-raw \
#     --where 'instruction not_empty' --where 'chosen_response not_empty' --where 'rejected_response not_empty'
#   tunesmith train run config/dpo.yaml
kind: dpo
base_model: Qwen/Qwen3.5-9B-Base
backend: tinker
dataset: ultrafeedback
columns: { input: instruction, chosen: chosen_response, rejected: rejected_response }
beta: 0.1
epochs: 1
batch_size: 256
max_length: 8192
learning_rate: 1.0e-5
lora_rank: 32
train_unembed: true
test_size: 1024
