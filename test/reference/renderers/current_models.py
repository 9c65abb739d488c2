"""Makes a folder for each model, and renders chats with its template, the cookbook or the cookbook's compiled renderers."""

import base64
import json
import re
import sys
from importlib.metadata import distribution
from pathlib import Path

from jinja2 import TemplateError
from tinker_cookbook.renderers import ToolCall, TrainOnWhat, get_renderer
from tml_renderers import chat as tml_chat
from tml_renderers import renderers as tml_renderers
from tml_renderers import tokenizers as tml_tokenizers
from transformers import AutoTokenizer, PreTrainedTokenizerFast

request = json.load(sys.stdin)
KIMI_RANKS = 163584
CONTROL = re.compile(r"<[|｜][^<>\s'~]+[|｜]>|<\|\w+>|<\w+\|>|<sop>|<\w+_of_turn>|\[gMASK\]|\[/?[A-Z_]{4,}\]")


def stand_in(model, controls):
    """Qwen3's vocabulary with the model's control tokens."""
    tokenizer = PreTrainedTokenizerFast.from_pretrained(request["vocabulary"])
    tokenizer.add_tokens(sorted(controls), special_tokens=True)
    tokenizer.add_special_tokens({"bos_token": model.get("bos", "<s>"), "eos_token": model["stop"][0]})
    return tokenizer


def with_template(model, folder):
    if "hub" in model:
        tokenizer = AutoTokenizer.from_pretrained(model["hub"])
    else:
        file = model.get("file") or distribution("trl").locate_file(f"trl/chat_templates/{model['template']}.jinja")
        template = Path(file).read_text(encoding="utf-8")
        tokenizer = stand_in(model, {*CONTROL.findall(template), *model["stop"]})
        tokenizer.chat_template = template
    tokenizer.save_pretrained(folder)
    stop = tokenizer.convert_tokens_to_ids(model["stop"][1:])
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": stop}))
    return tokenizer


def save_kimi(name, folder):
    """Writes Kimi's own vocabulary as its repository has it."""
    tokenizer = getattr(tml_tokenizers, name)()
    lines = (f"{base64.b64encode(tokenizer.decode_bytes([i])).decode()} {i}" for i in range(KIMI_RANKS))
    (folder / "tiktoken.model").write_text("\n".join(lines))
    ids = [tokenizer.encode_special(token) for token in tokenizer.special_tokens()]
    added = {i: {"content": tokenizer.decode([i]), "special": True} for i in ids}
    config = {"tokenizer_class": "TikTokenTokenizer", "added_tokens_decoder": added}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))


def by_template(tokenizer, model, variables, chat):
    def as_given(message):
        message = json.loads(json.dumps(message))
        for call in message.get("tool_calls", []):
            call["function"]["arguments"] = json.loads(call["function"]["arguments"])
        if message.get("tool_calls") and not message["content"] and model.get("noneBesideCalls"):
            message["content"] = None
        if message.get("reasoning_content") and model.get("reasoningAsPart"):
            thinking = {"type": "thinking", "thinking": message.pop("reasoning_content")}
            message["content"] = [thinking, {"type": "text", "text": message["content"]}]
        return message

    def apply(messages, prompt):
        return tokenizer.apply_chat_template(
            messages, tools=chat.get("tools"), add_generation_prompt=prompt, return_dict=False, **variables
        )

    messages = [as_given(message) for message in chat["messages"]]
    try:
        return {"prompt": apply(messages[:-1], True), "tokens": apply(messages, False)}
    except TemplateError:
        return None


def by_cookbook(tokenizer, name, chat):
    def as_given(message):
        message = dict(message)
        if thinking := message.pop("reasoning_content", None):
            message["content"] = [{"type": "thinking", "thinking": thinking}, {"type": "text", "text": message["content"]}]
        if "tool_calls" in message:
            message["tool_calls"] = [ToolCall.model_validate(call) for call in message["tool_calls"]]
        return message

    renderer = get_renderer(name, tokenizer)
    messages = [as_given(message) for message in chat["messages"]]
    if chat.get("tools"):
        system = messages.pop(0)["content"] if messages[0]["role"] == "system" else ""
        specs = [tool["function"] for tool in chat["tools"]]
        messages = renderer.create_conversation_prefix_with_tools(specs, system) + messages
    try:
        tokens, weights = renderer.build_supervised_example(messages, TrainOnWhat.LAST_ASSISTANT_MESSAGE)
    except ValueError:
        return None
    return {
        "prompt": renderer.build_generation_prompt(messages[:-1]).to_ints(),
        "tokens": tokens.to_ints(),
        "weights": [int(weight > 0) for weight in weights],
    }


def by_compiled(variables, chat):
    renderer = tml_renderers.KimiK31Pro(**variables)
    listed = lambda messages: tml_chat.MessageList.from_openai_chat_dicts(messages, tools=chat.get("tools"))
    ids = lambda spans: [token for each in spans for token in each.span.tokens]
    # A prompt for the next reply holds the last one as the history has it, which is how it is trained.
    followed = chat["messages"] + [{"role": "user", "content": "?"}]
    whole = ids(renderer.render_for_completion(listed(followed))[0])
    ends = [i for i, token in enumerate(whole) if token in renderer.stop()]
    return {"prompt": ids(renderer.render_for_completion(listed(chat["messages"][:-1]))[0]), "tokens": whole[: ends[-2] + 1]}


answers = {}
for name, model in request["models"].items():
    folder = Path(request["folder"]) / name
    folder.mkdir(parents=True, exist_ok=True)
    if "compiled" in model:
        save_kimi(model["compiled"], folder)
    elif "controls" in model:
        tokenizer = stand_in(model, model["controls"])
        tokenizer.save_pretrained(folder)
    else:
        tokenizer = with_template(model, folder)
    answers[name] = {}
    for renderer, variables in model["renderers"].items():
        answers[name][renderer] = [
            {
                "own": by_compiled(variables, chat)
                if "compiled" in model
                else None
                if "controls" in model
                else by_template(tokenizer, model, variables, chat),
                "cookbook": by_cookbook(tokenizer, renderer, chat) if model.get("cookbook") else None,
            }
            for chat in request["chats"]
        ]
print(json.dumps(answers))
