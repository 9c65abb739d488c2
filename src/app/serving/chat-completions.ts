import { inject, injectable } from "inversify";
import { textOf } from "../../domain/chat/message.ts";
import { callableTools, forcesCall, type ToolChoice } from "../../domain/chat/tool-choice.ts";
import { TunesmithError } from "../../domain/errors.ts";
import { withoutSystemPrompt } from "../../domain/models/pinned-model.ts";
import type { ChatDelta, ChatReply, ChatRequest } from "../../ports/chat-model.ts";
import { forEachConcurrently } from "../concurrency/for-each-concurrently.ts";
import { ChatModels } from "../models/chat-models.ts";
import { Models } from "../models/models.ts";

export interface ServedChatRequest extends Omit<ChatRequest, "cacheScope"> {
  readonly model: string;
  /** The number of replies to generate, which is `n` in OpenAI's protocol. */
  readonly count: number;
}

export interface ServedChatOptions {
  readonly signal: AbortSignal;
  readonly onDelta?: (delta: ChatDelta, choice: number) => void;
}

/** Answers a client's chat with any model, by name. */
@injectable()
export class ChatCompletionService {
  constructor(
    @inject(Models) private readonly models: Models,
    @inject(ChatModels) private readonly chats: ChatModels,
  ) {}

  async chat(
    { model: name, count, ...request }: ServedChatRequest,
    { signal, onDelta }: ServedChatOptions,
  ): Promise<ChatReply[]> {
    const toolChoice = toolChoiceOf(request);
    const pinned = await this.models.pin(name);
    // OpenAI's protocol cannot turn off a model's default system prompt, so an empty system message does that.
    const [first, ...rest] = request.messages;
    const wantsNone = first?.role === "system" && textOf(first) === "" && rest.length > 0;
    const messages = wantsNone ? rest : request.messages;
    const model = await this.chats.openToServe(name, wantsNone ? withoutSystemPrompt(pinned) : pinned);
    const replies: ChatReply[] = [];
    try {
      // Each choice is a separate call, because few providers can generate several in one.
      await forEachConcurrently(Array(count).keys(), { concurrency: count, signal }, async (choice, signal) => {
        const seed = request.seed === undefined ? undefined : request.seed + choice;
        const options = { signal, onDelta: onDelta && ((delta: ChatDelta) => onDelta(delta, choice)) };
        replies[choice] = await model.chat({ ...request, messages, toolChoice, seed }, options);
      });
      return replies;
    } finally {
      await model.close();
    }
  }
}

/** Every served chat that involves tools gets a choice, so that it works with any local model's format. */
function toolChoiceOf({ messages, tools = [], toolChoice }: ChatRequest): ToolChoice | undefined {
  if (forcesCall(toolChoice) && callableTools(tools, toolChoice).length === 0) {
    const fault = typeof toolChoice === "object" ? `names "${toolChoice.name}", which is not in` : "needs a tool in";
    const message = `tool_choice ${fault} tools. Add it there, or leave tool_choice out.`;
    throw new TunesmithError("invalid_request", message, { faults: [{ where: "tool_choice", message }] });
  }
  if (tools.length > 0) return toolChoice ?? "auto";
  return messages.some(({ role, tool_calls }) => role === "tool" || tool_calls?.length) ? "none" : undefined;
}
