"""Embeds texts with sentence-transformers, and the words of sentences with the transformers model inside it."""

import json
import sys

import torch
from sentence_transformers import SentenceTransformer

request = json.load(sys.stdin)
model = SentenceTransformer(request["model"], device="cpu")


@torch.no_grad()
def embed_words(words):
    tokens = model.tokenizer(words, is_split_into_words=True, return_tensors="pt")
    states = model[0].auto_model(**tokens).last_hidden_state[0]
    spans = [tokens.word_to_tokens(word) for word in range(len(words))]
    return [states[span.start : span.end].mean(0).tolist() for span in spans]


vectors = model.encode(request["texts"], batch_size=1, normalize_embeddings=True).tolist()
json.dump({"vectors": vectors, "words": [embed_words(words) for words in request["sentences"]]}, sys.stdout)
