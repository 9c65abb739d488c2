"""Uses the parsing helpers and the text completions of OpenAI's Python client, whole and streamed."""

import datetime
import json
import sys
from pathlib import Path
from typing import Literal

import openai
from pydantic import BaseModel, Field

url, folder, model = sys.argv[1:]
client = openai.OpenAI(base_url=url, api_key="any", max_retries=0)


class Booking(BaseModel):
    name: str
    guests: int = Field(ge=1, le=20)
    day: datetime.date


class Weather(BaseModel):
    """Gets the weather in a city."""

    city: str
    unit: Literal["celsius", "fahrenheit"]


def both_ways(content, **request):
    request = {"model": model, "messages": [{"role": "user", "content": content}], "temperature": 0, **request}
    with client.chat.completions.stream(**request, max_tokens=100) as stream:
        streamed = stream.get_final_completion()
    return [each.choices[0].message for each in [client.chat.completions.parse(**request, max_tokens=100), streamed]]


bookings = both_ways("Anna booked a table for 4 guests on 2031-05-03.", response_format=Booking)
question, tools = "What is the weather in Oslo?", [openai.pydantic_function_tool(Weather)]
calls = both_ways(question, tools=tools, tool_choice="required")
result = {"role": "tool", "tool_call_id": calls[0].tool_calls[0].id, "content": "4 degrees and rain"}
history = [{"role": "user", "content": question}, calls[0], result]
follow_up = client.chat.completions.create(model=model, messages=history, tools=tools, tool_choice="none", max_tokens=20, temperature=0)
text = {"model": model, "prompt": "The capital of France is", "temperature": 0, "stop": ".", "logprobs": 2}

answer = {
    "bookings": [message.parsed.model_dump(mode="json") for message in bookings],
    "calls": [message.tool_calls[0].function.parsed_arguments.model_dump() for message in calls],
    "follow_up": follow_up.choices[0].message.content,
    "texts": [
        client.completions.create(**text).choices[0].text,
        "".join(chunk.choices[0].text for chunk in client.completions.create(**text, stream=True)),
    ],
}
Path(folder, "answer.json").write_text(json.dumps(answer))
