import { type ErrorCode, TunesmithError } from "../../domain/errors.ts";
import { dataOf, parseEvents } from "./run-events.ts";

export interface ChatAnswer {
  readonly text: string;
  readonly reasoning: string;
  readonly finish_reason: string | null;
  readonly usage: { prompt_tokens: number; completion_tokens: number; cost?: number } | null;
}

export type OnChatText = (text: string, type: "text" | "reasoning") => void;

interface Chunk {
  readonly choices?: { delta: { content?: string; reasoning_content?: string }; finish_reason: string | null }[];
  readonly usage?: ChatAnswer["usage"];
  readonly error?: { code: ErrorCode; message: string };
}

/** Gathers the chunks of a streamed completion with one choice. */
export async function readChatStream(stream: AsyncIterable<string>, onText?: OnChatText): Promise<ChatAnswer> {
  let answer: ChatAnswer = { text: "", reasoning: "", finish_reason: null, usage: null };
  for await (const event of parseEvents(stream)) {
    if (event.data === "[DONE]") return answer;
    const { choices, usage, error }: Chunk = dataOf(event);
    const choice = choices?.[0];
    if (error) throw new TunesmithError(error.code, error.message);
    const { content = "", reasoning_content = "" } = choice?.delta ?? {};
    if (reasoning_content) onText?.(reasoning_content, "reasoning");
    if (content) onText?.(content, "text");
    answer = {
      text: answer.text + content,
      reasoning: answer.reasoning + reasoning_content,
      finish_reason: choice?.finish_reason ?? answer.finish_reason,
      usage: usage ?? answer.usage,
    };
  }
  throw new TunesmithError("server_unreachable", "The server stopped before the reply was complete.");
}
