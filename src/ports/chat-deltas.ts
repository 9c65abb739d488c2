import type { ChatCallControls, ChatReply } from "./chat-model.ts";

/** Sends a complete reply as deltas, to a caller who asked for a stream. */
export function replayDeltas({ reasoning, text, logprobs }: ChatReply, { onDelta }: ChatCallControls): void {
  if (reasoning) onDelta?.({ type: "reasoning", text: reasoning });
  if (text) onDelta?.({ type: "text", text, ...(logprobs && { logprobs }) });
}

/**
 * Makes a call to a user's code, which may or may not stream. If it streamed nothing, its reply is sent as deltas.
 * Deltas that come after the call has ended are dropped.
 */
export async function withWholeReplyStreamed(
  { onDelta }: ChatCallControls,
  call: (onDelta: ChatCallControls["onDelta"]) => Promise<ChatReply>,
): Promise<ChatReply> {
  if (!onDelta) return call(undefined);
  let [streamed, ended] = [false, false];
  const reply = await call((delta) => {
    streamed = true;
    if (!ended) onDelta(delta);
  }).finally(() => {
    ended = true;
  });
  if (!streamed) replayDeltas(reply, { onDelta });
  return reply;
}
