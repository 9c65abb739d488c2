# Continued pre-training on a folder of your own documents. These settings are not tuned.
# It needs a provider named `tinker`; see docs/guides/training-remote.md.
#
#   tunesmith data add ./my-documents --name documents
#   tunesmith train run config/raw_text.yaml
kind: sft
base_model: Qwen/Qwen3.5-9B-Base
backend: tinker
dataset: documents
columns: { text: text }
max_length: 2048
test_size: 0.05
eval_every: 50
