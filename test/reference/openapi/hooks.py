"""Points most of schemathesis's requests at the data that trial.ts seeded, so that they get past the look-up."""

import atexit
import os
import random
from collections import defaultdict

import requests
import schemathesis

RUNS = ["e001", "e002", "v001", "v002", "p001", "a001"]
MODELS = ["builtin/tiny", "e001-final"]
DATASETS = ["pets", "few"]
COMPLETION, RESPONSE, CHAT = os.environ["STORED_CHATS"].split()

# By the start of the path, the first that fits.
IN_PATHS = {
    "/v1/runs/{id}/operations": {"id": ["a001"], "name": ["logit_diff"]},
    "/v1/runs/{id}/regrade": {"id": ["v001"]},
    "/v1/runs/{id}/steps": {"id": ["e002"], "step": [0]},
    "/v1/runs": {"id": RUNS},
    "/v1/datasets": {"ref": DATASETS, "id": [0]},
    "/v1/leaderboards": {"id": ["b001"]},
    "/v1/collections": {"name": ["notes"]},
    "/v1/prompts": {"name": ["persona"], "ref": ["persona@dev", "persona@v1"]},
    "/v1/keys": {"id": ["k001"]},
    "/v1/chat/completions": {"id": [COMPLETION]},
    "/v1/responses": {"id": [RESPONSE]},
    "/v1/chats": {"id": [CHAT]},
    "/v1/models": {"*": MODELS},
}
BY_NAME = {
    **dict.fromkeys(["model", "base_model", "teacher"], MODELS),
    **dict.fromkeys(["dataset", "against"], DATASETS),
    **dict.fromkeys(["baseline", "candidate"], ["v001", "v002"]),
    **dict.fromkeys(["input", "target", "chosen", "rejected", "column", "by"], ["animal", "sound"]),
    "embedder": ["builtin/hash"],
    "collection": ["notes"],
    "scorer": ["exact"],
    "backend": ["local"],
}
BY_ROUTE = {
    "/v1/embeddings": {"model": ["builtin/hash"], "input": None},
    "/v1/lineage": {"name": MODELS + DATASETS},
    "/v1/prompts/diff": {"from": ["persona@v1"], "to": ["persona@dev"]},
    "/v1/prompts/build": {"name": ["persona"]},
    "/v1/prompts/{name}/promote": {"version": ["v1"]},
}

chance = random.Random(0)
succeeded = defaultdict(bool)


def seeded(value, names, key=None):
    if isinstance(value, dict):
        return {name: seeded(inner, names, name) for name, inner in value.items()}
    if isinstance(value, list):
        return [seeded(inner, names, key) for inner in value]
    return chance.choice(names[key]) if names.get(key) and isinstance(value, (str, int)) else value


@schemathesis.hook
def before_call(context, case, kwargs):
    path = case.operation.path
    if chance.random() < 0.8:
        in_path = next((names for start, names in IN_PATHS.items() if path.startswith(start)), {})
        elsewhere = BY_NAME | BY_ROUTE.get(path, {})
        case.path_parameters = seeded(case.path_parameters, in_path)
        case.query = seeded(case.query, elsewhere)
        case.body = seeded(case.body, elsewhere)
        if path == "/v1/chat/completions" and isinstance(case.body, dict):
            # Random weights never stop, so 128 replies would each fill the context.
            case.body["max_completion_tokens"] = 4
        if path == "/v1/completions" and isinstance(case.body, dict):
            case.body["max_tokens"] = 4
        if path == "/v1/responses" and isinstance(case.body, dict):
            case.body["max_output_tokens"] = 4
    if path == "/v1/chats/delete" and isinstance(case.body, dict):
        # Later requests need the seeded chats, which are of another model.
        case.body["model"] = "e001-final"
    if path.endswith("/events"):
        # No worker is running, so the stream of a queued run would never end.
        cancel = case.operation.schema.get_base_url().rstrip("/") + case.formatted_path.replace("/events", "/cancel")
        requests.post(cancel, headers={"x-api-key": os.environ["TUNESMITH_API_KEY"]})


@schemathesis.hook
def after_call(context, case, response):
    succeeded[case.operation.label] |= response.status_code < 300


@atexit.register
def report():
    never = [label for label, ok in succeeded.items() if not ok]
    print(f"{len(succeeded) - len(never)} of {len(succeeded)} operations succeeded at least once. The others: {never}")
