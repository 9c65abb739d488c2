"""With `texts` alone, prints their embeddings. With `folder` too, runs the example in its README on each of them."""

import contextlib
import io
import json
import os
import sys

from sentence_transformers import SentenceTransformer

request = json.load(sys.stdin)
if "folder" not in request:
    print(json.dumps(SentenceTransformer(request["model"]).encode(request["texts"], normalize_embeddings=True).tolist()))
else:
    os.chdir(request["folder"])
    with open("README.md", encoding="utf-8") as readme:
        example = readme.read().split("```python")[1].split("```")[0]
    setup, use = example.split('text = "Put your text here"')
    names, answers = {}, []
    exec(setup, names)
    for text in request["texts"]:
        names["text"] = text
        with contextlib.redirect_stdout(io.StringIO()):
            exec(use, names)
        answers.append({"labels": names["labels"].tolist(), "probabilities": names["probabilities"].tolist()})
    print(json.dumps(answers))
