import { useEffect, useState } from "preact/hooks";
import { messageOf } from "../../../../domain/errors.ts";
import { client } from "../../api.ts";

export const SIDES = ["a", "b"] as const;
export type PlaygroundSide = (typeof SIDES)[number];

export interface PlaygroundReply {
  readonly model: string;
  readonly text: string;
  readonly reasoning: string;
  /** OpenAI's finish reason, or `stopped` if the user stopped the reply. Absent while streaming and after an error. */
  readonly ending?: string;
  readonly tokens?: number;
  readonly error?: string;
}

export interface PlaygroundTurn {
  readonly prompt: string;
  /** The replies to the prompt. A side without a model has none. */
  readonly replies: Readonly<Partial<Record<PlaygroundSide, PlaygroundReply>>>;
}

/** A blank string keeps each model's default system prompt, and null asks for no system prompt. */
export type SystemPrompt = string | null;

export interface PlaygroundMessage {
  readonly role: "system" | "user" | "assistant";
  readonly content: string;
}

export interface PlaygroundRequest {
  readonly model: string;
  readonly messages: readonly PlaygroundMessage[];
  readonly temperature?: number;
  readonly max_tokens?: number;
}

/** Builds one side's messages from its own replies only. A turn that it failed is left out, so that roles alternate. */
export function messagesFor(
  side: PlaygroundSide,
  system: SystemPrompt,
  turns: readonly PlaygroundTurn[],
  prompt: string,
): PlaygroundMessage[] {
  const messages: PlaygroundMessage[] =
    system === null || system.trim() ? [{ role: "system", content: system ?? "" }] : [];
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
  onChange: (reply: PlaygroundReply) => void,
): Promise<void> {
  let reply: PlaygroundReply = { model: request.model, text: "", reasoning: "" };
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

export function isStreaming({ ending, error }: PlaygroundReply): boolean {
  return ending === undefined && error === undefined;
}

interface PlaygroundSettings {
  /** The model of each side, or an empty string for a side that is not used. */
  readonly models: Readonly<Record<PlaygroundSide, string>>;
  readonly system: SystemPrompt;
  readonly sampling: Pick<PlaygroundRequest, "temperature" | "max_tokens">;
}

export interface PlaygroundConversation {
  readonly turns: readonly PlaygroundTurn[];
  readonly busy: boolean;
  readonly ask: (prompt: string) => void;
  /** Asks the last prompt again, under the current settings. */
  readonly retry: () => void;
  readonly stop: () => void;
  readonly clear: () => void;
}

export function useConversation({ models, system, sampling }: PlaygroundSettings): PlaygroundConversation {
  const [turns, setTurns] = useState<readonly PlaygroundTurn[]>([]);
  const [asking, setAsking] = useState<AbortController>();
  useEffect(() => () => asking?.abort(), [asking]);

  const askAfter = async (earlier: readonly PlaygroundTurn[], prompt: string): Promise<void> => {
    const controller = new AbortController();
    let replies: PlaygroundTurn["replies"] = {};
    const answer = async (side: PlaygroundSide): Promise<void> => {
      const chat = { model: models[side], messages: messagesFor(side, system, earlier, prompt), ...sampling };
      await streamReply(chat, controller.signal, (reply) => {
        replies = { ...replies, [side]: reply };
        setTurns([...earlier, { prompt, replies }]);
      });
    };
    setAsking(controller);
    await Promise.all(SIDES.filter((side) => models[side]).map(answer));
    setAsking(undefined);
  };

  const last = turns.at(-1);
  return {
    turns,
    busy: asking !== undefined,
    ask: (prompt) => askAfter(turns, prompt),
    retry: () => last && askAfter(turns.slice(0, -1), last.prompt),
    stop: () => asking?.abort(),
    clear: () => setTurns([]),
  };
}
