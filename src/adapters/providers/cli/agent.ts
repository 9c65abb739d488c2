import type { Message } from "../../../domain/chat/message.ts";
import { textOf } from "../../../domain/chat/message.ts";
import type { EnvVars } from "../../../domain/operations/access/environment.ts";
import type { ChatRequest } from "../../../ports/chat-model.ts";
import type { EventReader, ReplyBuilder } from "../reply-builder.ts";

export interface AgentInvocation {
  readonly args: readonly string[];
  /** Users' text goes here or in a file. On a command line it would be public, limited in size, and could be a flag. */
  readonly stdin: string;
  /** Written to the scratch folder, by name. */
  readonly files: Readonly<Record<string, string>>;
  readonly env?: EnvVars;
}

/** The folder in which a program keeps the user's own instructions, beside their sign-in. */
export interface AgentHome {
  /** The variable that moves it. */
  readonly variable: string;
  /** Where it is otherwise, under the user's home folder. */
  readonly folder: string;
  readonly signInFile: string;
}

/** All that differs between agent programs that print JSON lines. It does no I/O. */
export interface AgentCli {
  readonly command: string;
  readonly keyVariable: string;
  /** Matches the names of the secrets that the program may see. */
  readonly ownVariables: RegExp;
  /** For a program that no flag keeps from reading that folder. Each call gets a new one, with only the sign-in. */
  readonly home?: AgentHome;
  invocation(request: ChatRequest, model: string): AgentInvocation;
  reader(reply: ReplyBuilder, request: ChatRequest): EventReader;
}

/** An agent takes one prompt. A longer chat is quoted as JSON, where no message can pose as another. */
export function promptOf(messages: readonly Message[]): string {
  const turns = messages.filter(({ role }) => role !== "system");
  const [first] = turns;
  if (turns.length === 1 && first?.role === "user") return textOf(first);
  const lines = turns.map((message) => JSON.stringify({ role: message.role, content: textOf(message) }));
  return `Here is a conversation, one JSON message a line. Write the assistant's next message as plain text.\n\n${lines.join("\n")}`;
}
