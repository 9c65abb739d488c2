# tunesmith tune examples/schedules/tune.yaml
kind: tune
dataset: ./schedules.csv
base_model: HuggingFaceTB/SmolLM2-135M-Instruct
metric: accuracy # a cron expression that is nearly right is wrong
minutes: 5
