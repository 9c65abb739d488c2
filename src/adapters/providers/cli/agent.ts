import type { Message } from "../../../domain/chat/message.ts";
import { textOf } from "../../../domain/chat/message.ts";
import type { EnvVars } from "../../../domain/operations/access/environment.ts";
import type { ChatRequest } from "../../../ports/chat-model.ts";
import type { EventReader, ReplyBuilder } from "../reply-builder.ts";

export interface AgentCliInvocation {
  readonly args: readonly string[];
  /**
   * The prompt goes on stdin or in a file. As an argument it would be visible to other users and limited in size, and
   * could be read as a flag.
   */
  readonly stdin: string;
  /** Files to write to the program's temporary working folder, by name. */
  readonly files: Readonly<Record<string, string>>;
  readonly env?: EnvVars;
}

/** The folder in which an agent CLI keeps the user's own instructions and sign-in. */
export interface AgentHome {
  /** The environment variable that sets the folder's location. */
  readonly variable: string;
  /** The folder's default location, relative to the user's home folder. */
  readonly folder: string;
  readonly signInFile: string;
}

/** Everything that differs between agent CLIs that print JSON lines, such as Codex and Claude. It does no I/O. */
export interface AgentCli {
  readonly command: string;
  readonly keyVariable: string;
  /** Matches the names of the secret environment variables that are passed on to the program. */
  readonly ownVariables: RegExp;
  /** For a CLI that always reads instructions from its home. Each call gets a new home with only the sign-in. */
  readonly home?: AgentHome;
  invocation(request: ChatRequest, model: string): AgentCliInvocation;
  reader(reply: ReplyBuilder, request: ChatRequest): EventReader;
}

/** An agent CLI takes one prompt, so a longer chat is quoted as JSON, in which no message can pose as another. */
export function promptOf(messages: readonly Message[]): string {
  const turns = messages.filter(({ role }) => role !== "system");
  const [first] = turns;
  if (turns.length === 1 && first?.role === "user") return textOf(first);
  const lines = turns.map((message) => JSON.stringify({ role: message.role, content: textOf(message) }));
  return `Here is a conversation, one JSON message a line. Write the assistant's next message as plain text.\n\n${lines.join("\n")}`;
}
