import type { VNode } from "preact";

export function Warnings({ messages }: { messages: readonly string[] }): VNode {
  return (
    <>
      {messages.map((message) => (
        <div key={message} class="notice">
          <p>{message}</p>
        </div>
      ))}
    </>
  );
}
