import type { Environment } from "../../../domain/operations/access/environment.ts";
import type { ChatRequest } from "../../../ports/chat-model.ts";
import type { Reader, ReplyBuilder } from "../reply-builder.ts";

export interface Invocation {
  readonly args: readonly string[];
  /** Users' text goes here or in a file. On a command line it would be public, limited in size, and could be a flag. */
  readonly stdin: string;
  /** Written to the scratch folder, by name. */
  readonly files: Readonly<Record<string, string>>;
  readonly env?: Environment;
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
export interface Agent {
  readonly command: string;
  readonly keyVariable: string;
  /** Matches the names of the secrets that the program may see. */
  readonly ownVariables: RegExp;
  /** For a program that no flag keeps from reading that folder. Each call gets a new one, with only the sign-in. */
  readonly home?: AgentHome;
  invocation(request: ChatRequest, model: string): Invocation;
  reader(reply: ReplyBuilder, request: ChatRequest): Reader;
}
