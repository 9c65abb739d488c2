"""Runs inspect-ai's `openai/` provider against tunesmith, whole and streamed, and reports what it saw."""

import json
import sys

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import GenerateConfig, ResponseSchema
from inspect_ai.scorer import includes
from inspect_ai.solver import generate, system_message, use_tools
from inspect_ai.tool import tool
from inspect_ai.util import JSONSchema

job = json.load(sys.stdin)


@tool
def add():
    async def execute(x: int, y: int):
        """Adds two numbers.

        Args:
            x: The first number.
            y: The second number.
        """
        return x + y

    return execute


def run(model, questions, solver, streaming, **settings):
    samples = [Sample(input=question, target=target) for question, target in questions]
    [log] = eval(
        Task(dataset=samples, solver=solver, scorer=includes(), config=GenerateConfig(**settings)),
        model=f"openai/{model}",
        model_base_url=job["url"],
        # By default nothing is set, so that the provider chooses its API as it would for any user.
        model_args={"streaming": True} if streaming else {},
        log_dir=job["logs"],
        display="none",
        max_retries=0,
    )
    assert log.status == "success", log.error.message
    return {
        "accuracy": log.results.scores[0].metrics["accuracy"].value,
        "replies": [sample.output.completion for sample in log.samples],
        "stops": [sample.output.stop_reason for sample in log.samples],
        "roles": [[message.role for message in sample.messages] for sample in log.samples],
        "output_tokens": sum(usage.output_tokens for usage in log.stats.model_usage.values()),
    }


city = JSONSchema(type="object", properties={"city": JSONSchema(type="string")}, required=["city"])
seen = {}
for name, streaming in [("whole", False), ("streamed", True)]:
    brief = [system_message(job["system"]), generate()]
    seen[name] = {
        "questions": run(job["model"], job["questions"], brief, streaming, max_tokens=job["max_tokens"]),
        "cut": run(job["model"], job["questions"][:1], brief, streaming, max_tokens=2),
        "json": run(
            job["model"],
            job["questions"][:1],
            brief,
            streaming,
            max_tokens=64,
            response_schema=ResponseSchema(name="city", json_schema=city),
        ),
        "tools": run(job["tool_model"], [["What is 19 + 23?", "42"]], [use_tools(add()), generate()], streaming),
    }

json.dump(seen, sys.stdout)
