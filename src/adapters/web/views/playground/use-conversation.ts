import { useEffect, useState } from "preact/hooks";
import {
  messagesFor,
  type PlaygroundRequest,
  SIDES,
  type Side,
  type SystemPrompt,
  streamReply,
  type Turn,
} from "./conversation.ts";

export interface Settings {
  /** Blank for a side that sits out. */
  readonly models: Readonly<Record<Side, string>>;
  readonly system: SystemPrompt;
  readonly sampling: Pick<PlaygroundRequest, "temperature" | "max_tokens">;
}

export interface Conversation {
  readonly turns: readonly Turn[];
  readonly busy: boolean;
  readonly ask: (prompt: string) => void;
  /** Asks the last prompt again, under the current settings. */
  readonly retry: () => void;
  readonly stop: () => void;
  readonly clear: () => void;
}

export function useConversation({ models, system, sampling }: Settings): Conversation {
  const [turns, setTurns] = useState<readonly Turn[]>([]);
  const [asking, setAsking] = useState<AbortController>();
  useEffect(() => () => asking?.abort(), [asking]);

  const askAfter = async (earlier: readonly Turn[], prompt: string): Promise<void> => {
    const controller = new AbortController();
    let replies: Turn["replies"] = {};
    const answer = async (side: Side): Promise<void> => {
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
