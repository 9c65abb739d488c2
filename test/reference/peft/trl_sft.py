"""Trains an adapter with TRL's SFTTrainer, and scores its last checkpoint-N folder as PEFT loads it."""

import json
import sys

import torch
from datasets import Dataset
from peft import AutoPeftModelForCausalLM, LoraConfig
from transformers import AutoTokenizer
from trl import SFTConfig, SFTTrainer

job = json.load(sys.stdin)
answer, sys.stdout = sys.stdout, sys.stderr


def split(chats):
    return Dataset.from_list([{"prompt": chat[:-1], "completion": chat[-1:]} for chat in chats])


trainer = SFTTrainer(
    model=job["model"],
    args=SFTConfig(
        job["folder"],
        max_steps=job["steps"],
        per_device_train_batch_size=4,
        learning_rate=2e-3,
        model_init_kwargs={"dtype": torch.float32},
        use_cpu=True,
        bf16=False,
        gradient_checkpointing=False,
        report_to=[],
    ),
    train_dataset=split(job["train"]),
    peft_config=LoraConfig(task_type="CAUSAL_LM", r=8, lora_alpha=16, lora_dropout=0.05),
)
trainer.train()

checkpoint = f"{job['folder']}/checkpoint-{job['steps']}"
model = AutoPeftModelForCausalLM.from_pretrained(checkpoint, dtype=torch.float32).eval()
tokenizer = AutoTokenizer.from_pretrained(checkpoint)


def prompt_of(chat):
    return tokenizer.apply_chat_template(chat[:-1], add_generation_prompt=True, return_dict=True)["input_ids"]


def held_out_loss():
    """The mean of each reply's mean, as test/nll is. The newline after the end of the turn is in no reply."""
    losses = []
    for chat in job["test"]:
        tokens = torch.tensor(tokenizer.apply_chat_template(chat, return_dict=True)["input_ids"][:-1])
        start = len(prompt_of(chat))
        logits = model(tokens[None]).logits[0, start - 1 : -1]
        losses.append(torch.nn.functional.cross_entropy(logits, tokens[start:]))
    return torch.stack(losses).mean().item()


def greedy(chat):
    prompt = torch.tensor([prompt_of(chat)])
    output = model.generate(
        input_ids=prompt, do_sample=False, max_new_tokens=job["max_tokens"], output_logits=True, return_dict_in_generate=True
    )
    tokens = output.sequences[0, prompt.shape[1] :]
    logprobs = [logits[0].log_softmax(-1)[token].item() for logits, token in zip(output.logits, tokens)]
    return {"text": tokenizer.decode(tokens, skip_special_tokens=True), "logprobs": logprobs}


with torch.no_grad():
    result = {"loss": held_out_loss(), "replies": [greedy(chat) for chat in job["test"]]}
    with model.disable_adapter():
        result["base_loss"] = held_out_loss()
print(json.dumps(result), file=answer)
