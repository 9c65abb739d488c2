import type { VNode } from "preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { Reasoning } from "../../ui/messages.tsx";
import { ErrorNotice } from "../../ui/notices.tsx";
import { isStreaming, type PlaygroundReply, type PlaygroundSide, type PlaygroundTurn, SIDES } from "./conversation.ts";

const ENDINGS: Readonly<Record<string, string>> = {
  length: "Cut off at the token limit",
  content_filter: "Refused by the provider",
  stopped: "Stopped",
};

/** The page scrolls along with a growing reply while the user is within this distance of the bottom. */
const AUTO_SCROLL_MARGIN_PX = 48;

export function Transcript({ turns }: { turns: readonly PlaygroundTurn[] }): VNode {
  useAutoScroll(turns);
  return (
    <ol class="transcript" aria-label="Conversation">
      {turns.map(({ prompt, replies }, index) => (
        <li key={index}>
          <div class="prompt text">{prompt}</div>
          <div class="sides">
            {SIDES.map((side) => replies[side] && <ReplyCard key={side} side={side} reply={replies[side]} />)}
          </div>
        </li>
      ))}
    </ol>
  );
}

function ReplyCard({ side, reply }: { side: PlaygroundSide; reply: PlaygroundReply }): VNode {
  const { model, text, reasoning, error } = reply;
  const name = `${side.toUpperCase()} · ${model}`;
  return (
    <article class="reply" aria-label={`Reply ${name}`} aria-busy={isStreaming(reply)}>
      <header>{name}</header>
      {reasoning && <Reasoning text={reasoning} />}
      <div class="text">{text}</div>
      {error ? <ErrorNotice error={{ message: error }} /> : <small role="status">{statusOf(reply)}</small>}
    </article>
  );
}

function statusOf({ text, reasoning, ending, tokens }: PlaygroundReply): string {
  if (ending === undefined) return text ? "Writing…" : reasoning ? "Thinking…" : "Waiting for the model…";
  const length = tokens !== undefined && `${tokens} ${tokens === 1 ? "token" : "tokens"}`;
  return [ENDINGS[ending] ?? (!text && "Empty reply"), length].filter(Boolean).join(" · ");
}

/** Scrolls to the bottom as replies grow, until the user scrolls up. A new turn starts the scrolling again. */
function useAutoScroll(turns: readonly PlaygroundTurn[]): void {
  const following = useRef(true);
  useEffect(() => {
    let before = scrollY;
    const note = (): void => {
      const atEnd = document.documentElement.scrollHeight - innerHeight - scrollY < AUTO_SCROLL_MARGIN_PX;
      if (atEnd || scrollY < before) following.current = atEnd;
      before = scrollY;
    };
    addEventListener("scroll", note);
    return () => removeEventListener("scroll", note);
  }, []);
  useLayoutEffect(() => {
    following.current = true;
  }, [turns.length]);
  useLayoutEffect(() => {
    if (following.current) scrollTo(0, document.documentElement.scrollHeight);
  }, [turns]);
}
