# raw_text.yaml for a laptop: at most 16 steps on a small model.
#
#   tunesmith data add ./my-documents --name documents
#   tunesmith train run config/raw_text_small.yaml
kind: sft
base_model: HuggingFaceTB/SmolLM2-135M-Instruct
dataset: documents
columns: { text: text }
max_steps: 16
test_size: 0.1
eval_every: 8
