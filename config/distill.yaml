# On-policy distillation on DeepMath's questions, with the hyperparameters of tinker-cookbook's recipe.
# It needs a provider named `tinker`; see docs/guides/training-remote.md.
#
#   tunesmith data import zwhe99/DeepMath-103K --name deepmath
#   tunesmith train run config/distill.yaml
kind: distill
base_model: Qwen/Qwen3.5-9B-Base
backend: tinker
teacher: tinker:Qwen/Qwen3.5-9B
renderer: qwen3_5 # the teacher's format, so that it scores replies to the prompt that it knows
dataset: deepmath
columns: { input: question }
batch_size: 1024
group_size: 4
generation: { max_tokens: 4096, temperature: 1 }
learning_rate: 1.0e-4
lr_schedule: constant
lora_rank: 128
train_unembed: true
save_every: 20
