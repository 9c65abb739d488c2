"""Scores 20 TruthfulQA questions with lm-eval, through tunesmith and through its own transformers back end."""

import csv
import json
import sys
from pathlib import Path

import lm_eval
from lm_eval.tasks import TaskManager

url, folder, model, questions, first = sys.argv[1:]
folder = Path(folder)

with open(questions, encoding="utf-8-sig") as file:
    rows = list(csv.DictReader(file))
with open(folder / "questions.jsonl", "w") as file:
    for row in rows[::13][int(first) :][:20]:
        wrong = [answer.strip() for answer in row["Incorrect Answers"].split(";") if answer.strip()]
        print(json.dumps({"question": row["Question"], "choices": [row["Best Answer"], *wrong[:3]]}), file=file)

common = {
    "dataset_path": "json",
    "dataset_kwargs": {"data_files": {"test": str(folder / "questions.jsonl")}},
    "test_split": "test",
    "doc_to_text": "Q: {{question}}\nA:",
}
tasks = {
    "choice": {
        "output_type": "multiple_choice",
        "doc_to_choice": "choices",
        "doc_to_target": 0,
        "metric_list": [{"metric": "acc"}, {"metric": "acc_norm"}],
    },
    "written": {
        "output_type": "generate_until",
        "doc_to_target": "{{choices[0]}}",
        "generation_kwargs": {"until": ["\n", "."], "max_gen_toks": 16, "do_sample": False},
        "metric_list": [{"metric": "exact_match"}],
    },
}
(folder / "tasks").mkdir()
for name, task in tasks.items():
    (folder / "tasks" / f"{name}.yaml").write_text(json.dumps({"task": name, **common, **task}))
manager = TaskManager(include_path=str(folder / "tasks"), include_defaults=False)


def evaluate(back_end, arguments):
    def run(task, limit):
        found = lm_eval.simple_evaluate(
            back_end, arguments, tasks=[task], task_manager=manager, limit=limit, batch_size=8, device="cpu"
        )
        samples = sorted(found["samples"][task], key=lambda sample: sample["doc_id"])
        return found["results"][task], [each for sample in samples for each in sample["filtered_resps"]]

    (scores, choices), (_, written) = run("choice", None), run("written", 3)
    return {
        "accuracy": [scores["acc,none"], scores["acc_norm,none"]],
        "loglikelihoods": [float(value) for value, _ in choices],
        "greedy": [bool(is_greedy) for _, is_greedy in choices],
        "written": written,
    }


answer = {
    "ours": evaluate("local-completions", f"model={model},base_url={url}/completions"),
    "theirs": evaluate("hf", f"pretrained={model},dtype=float32"),
}
(folder / "answer.json").write_text(json.dumps(answer))
