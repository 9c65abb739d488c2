# tunesmith tune examples/tickets/tune-tiny.yaml
kind: tune
dataset: ./tickets-train.csv
test_dataset: ./tickets-test.csv
base_model: builtin/tiny # needs no download, and knows no language
minutes: 1
