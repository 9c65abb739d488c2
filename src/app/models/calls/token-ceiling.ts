import type { ChatRequest } from "../../../ports/chat-model.ts";

/** Room for what a provider adds unseen: a chat template's own words, and instructions for tools or a schema. */
const TEMPLATE_TOKENS = 128;
const INSTRUCTION_TOKENS = 1024;

/** The most input tokens that a request can come to, whatever the tokenizer: a token is never less than a byte. */
export function inputTokenCeiling({ messages, tools, schema }: ChatRequest): number {
  const added = TEMPLATE_TOKENS + (tools?.length || schema ? INSTRUCTION_TOKENS : 0);
  return Buffer.byteLength(JSON.stringify([messages, tools, schema])) + added;
}
