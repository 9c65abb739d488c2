# GRPO on GSM8K, with the hyperparameters of tinker-cookbook's rl_basic. That shows the model a worked example instead
# of a system prompt, and marks a right answer wrong unless it is boxed.
# It needs a provider named `tinker`; see docs/guides/training-remote.md.
#
#   tunesmith data import openai/gsm8k --subset main --split train --name gsm8k-train
#   tunesmith train run config/rl_basic.yaml
kind: grpo
base_model: Qwen/Qwen3.5-9B-Base
backend: tinker
dataset: gsm8k-train
columns: { input: question, target: answer }
system_prompt: Solve the problem, and end with the number alone inside \boxed{}.
rewards:
  - numeric # reads the target after its "####"
  - { type: pattern, name: format, pattern: '\\boxed\{', weight: 0.1 }
batch_size: 128
group_size: 16
generation: { max_tokens: 256, temperature: 1 }
learning_rate: 4.0e-5
lr_schedule: constant
lora_rank: 32
train_unembed: true
save_every: 20
