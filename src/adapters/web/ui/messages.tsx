import type { VNode } from "preact";
import type { ContentPart, Message } from "../../../domain/chat/message.ts";

export function Messages({ messages }: { messages: readonly Message[] }): VNode {
  return (
    <ol class="messages">
      {messages.map(({ role, name, content, tool_calls }, index) => (
        <li key={index} class={role}>
          <span class="role">{name ? `${role} · ${name}` : role}</span>
          {typeof content === "string" ? <div class="text">{content}</div> : content?.map(drawPart)}
          {tool_calls?.map(({ function: call }, position) => (
            <pre key={position}>{`${call.name}(${call.arguments})`}</pre>
          ))}
        </li>
      ))}
    </ol>
  );
}

function drawPart(part: ContentPart): VNode {
  return part.type === "text" ? <div class="text">{part.text}</div> : <Reasoning text={part.thinking} />;
}

export function Reasoning({ text }: { text: string }): VNode {
  return (
    <details>
      <summary>Reasoning</summary>
      <div class="text muted">{text}</div>
    </details>
  );
}
