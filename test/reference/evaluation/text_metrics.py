"""BLEU and chrF by sacrebleu, ROUGE-L by rouge-score, and class metrics by scikit-learn."""

import json
import sys

from rouge_score.rouge_scorer import RougeScorer
from sacrebleu.metrics import BLEU, CHRF
from sklearn.metrics import confusion_matrix, f1_score, precision_recall_fscore_support

job = json.load(sys.stdin)


def overlap(rows):
    replies = [reply for reply, _ in rows]
    most = max(len(targets) for _, targets in rows)
    # sacrebleu takes one list for each reference, with None where a row has fewer.
    streams = [[targets[i] if i < len(targets) else None for _, targets in rows] for i in range(most)]

    def scored(of_corpus, of_row):
        return {
            "corpus": of_corpus.corpus_score(replies, streams).score / 100,
            "rows": [of_row.sentence_score(reply, targets).score / 100 for reply, targets in rows],
        }

    rouge = RougeScorer(["rougeL"])
    rouges = [rouge.score_multi(targets, reply)["rougeL"].fmeasure for reply, targets in rows]
    return {
        "bleu": scored(BLEU(), BLEU(effective_order=True)),
        "bleu_char": scored(BLEU(tokenize="char"), BLEU(tokenize="char", effective_order=True)),
        "chrf": scored(CHRF(), CHRF()),
        "rouge_l": {"corpus": sum(rouges) / len(rouges), "rows": rouges},
    }


def classes(rows):
    replies, targets = zip(*rows)
    labels = sorted(set(targets))
    figures = precision_recall_fscore_support(targets, replies, labels=labels, zero_division=0)
    return {
        "labels": labels,
        "macro_f1": f1_score(targets, replies, labels=labels, average="macro", zero_division=0),
        "figures": [each.tolist() for each in figures],
        "matrix": confusion_matrix(targets, replies, labels=labels).tolist(),
    }


print(json.dumps(overlap(job["texts"]) if "texts" in job else classes(job["classes"])))
