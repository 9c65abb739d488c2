# tunesmith leaderboard run examples/banking77/leaderboard.yaml --report banking77.html
name: BANKING77
models:
  - label: nearest
    model: t001-nearest
  - label: tuned
    model: t001-best
  - label: fine-tuned
    model: e001-final
evals:
  - dataset: banking77-test
    columns: { input: text, target: category }
    scorers: [exact]
    group_by: category
    generation: { max_tokens: 24, temperature: 0 }
