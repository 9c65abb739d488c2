# tunesmith tune examples/schedules/tune.yaml
kind: tune
dataset: ./schedules.csv
base_model: HuggingFaceTB/SmolLM2-135M-Instruct
embedding_models: [sentence-transformers/all-MiniLM-L6-v2] # only the smaller one, to shorten the download
metric: accuracy # a cron expression that is nearly right is wrong
minutes: 5
