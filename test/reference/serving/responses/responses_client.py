"""Uses /v1/responses through OpenAI's own Python client, with every reply and event checked against its types."""

import json
import sys

import openai
import pydantic

job = json.load(sys.stdin)
client = openai.OpenAI(base_url=job["url"], api_key="any", max_retries=0, _strict_response_validation=True)


class City(pydantic.BaseModel):
    city: str


class Add(pydantic.BaseModel):
    x: int
    y: int


def respond(streaming, **request):
    if not streaming:
        return client.responses.parse(**request)
    with client.responses.stream(**request) as stream:
        return stream.get_final_response()


def tool_loop(streaming):
    request = {"model": job["tool_model"], "tools": [openai.pydantic_function_tool(Add, name="add")], "store": True}
    first = respond(streaming, input="What is 19 + 23?", **request)
    [call] = [item for item in first.output if item.type == "function_call"]
    total = call.parsed_arguments.x + call.parsed_arguments.y
    result = {"type": "function_call_output", "call_id": call.call_id, "output": str(total)}
    second = respond(streaming, input=[result], previous_response_id=first.id, **request)
    assert client.responses.retrieve(second.id).output_text == second.output_text
    return [second.output_text, [item.type for item in client.responses.input_items.list(second.id, order="asc")]]


asked = {"model": job["model"], "instructions": job["system"], "max_output_tokens": job["max_tokens"]}
questions = [question for question, _ in job["questions"]]
seen = {"created": [client.responses.create(input=each, **asked).output_text for each in questions], "streamed": []}
for question in questions:
    events = client.responses.create(input=question, stream=True, **asked)
    seen["streamed"].append("".join(event.delta for event in events if event.type == "response.output_text.delta"))
seen["parsed"] = [respond(each, input=questions[0], text_format=City, **asked).output_parsed.city for each in (False, True)]
seen["tools"] = [tool_loop(each) for each in (False, True)]

json.dump(seen, sys.stdout)
