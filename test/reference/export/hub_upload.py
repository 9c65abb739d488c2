"""Commits a folder's files to a new private repository at HF_ENDPOINT."""

import json
import sys
from pathlib import Path

from huggingface_hub import CommitOperationAdd, HfApi

job = json.load(sys.stdin)
api = HfApi()
assert api.endpoint.startswith("http://127.0.0.1:")
api.create_repo("me/router", private=True)
files = [CommitOperationAdd(name, Path(job["folder"]) / name) for name in job["names"]]
api.create_commit("me/router", files, commit_message="Export")
print("null")
