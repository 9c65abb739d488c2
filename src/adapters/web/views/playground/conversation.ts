import { messageOf } from "../../../../domain/errors.ts";
import { client } from "../../api.ts";

export const SIDES = ["a", "b"] as const;
export type Side = (typeof SIDES)[number];

export interface Reply {
  readonly model: string;
  readonly text: string;
  readonly reasoning: string;
  /** OpenAI's finish reason, or `stopped` by the user. Absent while it streams, and after an error. */
  readonly ending?: string;
  readonly tokens?: number;
  readonly error?: string;
}

export interface Turn {
  readonly prompt: string;
  /** A side without a model has no reply. */
  readonly replies: Readonly<Partial<Record<Side, Reply>>>;
}

/** Blank leaves each model its own, and null asks for none. */
export type SystemPrompt = string | null;

export interface ChatMessage {
  readonly role: "system" | "user" | "assistant";
  readonly content: string;
}

export interface PlaygroundRequest {
  readonly model: string;
  readonly messages: readonly ChatMessage[];
  readonly temperature?: number;
  readonly max_tokens?: number;
}

/** A side sees only its own replies. A turn that it did not answer is left out whole, so that roles alternate. */
export function messagesFor(side: Side, system: SystemPrompt, turns: readonly Turn[], prompt: string): ChatMessage[] {
  const messages: ChatMessage[] = system === null || system.trim() ? [{ role: "system", content: system ?? "" }] : [];
  for (const turn of turns) {
    const reply = turn.replies[side];
    if (!reply?.text || reply.error) continue;
    messages.push({ role: "user", content: turn.prompt }, { role: "assistant", content: reply.text });
  }
  return [...messages, { role: "user", content: prompt }];
}

/** Reports the reply each time it grows, starting empty. Never rejects: the last report has an ending or an error. */
export async function streamReply(
  request: PlaygroundRequest,
  signal: AbortSignal,
  onChange: (reply: Reply) => void,
): Promise<void> {
  let reply: Reply = { model: request.model, text: "", reasoning: "" };
  onChange(reply);
  try {
    const { finish_reason, usage } = await client().chat(request, signal, (text, type) => {
      reply = { ...reply, [type]: reply[type] + text };
      onChange(reply);
    });
    onChange({ ...reply, ending: finish_reason ?? "stop", tokens: usage?.completion_tokens });
  } catch (error) {
    onChange(signal.aborted ? { ...reply, ending: "stopped" } : { ...reply, error: messageOf(error) });
  }
}

export function isStreaming({ ending, error }: Reply): boolean {
  return ending === undefined && error === undefined;
}
