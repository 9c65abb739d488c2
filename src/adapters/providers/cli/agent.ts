import type { Environment } from "../../../domain/access/environment.ts";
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

/** All that differs between agent programs that print JSON lines. It does no I/O. */
export interface Agent {
  readonly command: string;
  readonly keyVariable: string;
  /** Matches the names of the secrets that the program may see. */
  readonly ownVariables: RegExp;
  invocation(request: ChatRequest, model: string): Invocation;
  reader(reply: ReplyBuilder, request: ChatRequest): Reader;
}
