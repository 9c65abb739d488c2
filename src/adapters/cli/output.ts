import type { Readable, Writable } from "node:stream";

/** The streams, environment and interrupt signal that the CLI uses. Tests pass their own, to run it in process. */
export interface Terminal {
  readonly stdin: Readable & { readonly isTTY?: boolean };
  readonly stdout: Writable;
  readonly stderr: Writable & { readonly isTTY?: boolean };
  /** The command that starts this program, used in suggested commands so that they can be pasted. */
  readonly command: string;
  readonly env: NodeJS.ProcessEnv;
  /** Aborted by Ctrl-C or SIGTERM. */
  readonly interrupted: AbortSignal;
}

/** Prints a command's result to standard output and everything else to standard error, so the result can be piped. */
export class CliOutput {
  constructor(
    private readonly terminal: Terminal,
    private readonly json: boolean,
  ) {}

  result(value: unknown, text: string): void {
    if (this.json) this.terminal.stdout.write(`${JSON.stringify(value, null, 2)}\n`);
    else if (text !== "") this.terminal.stdout.write(`${printable(text)}\n`);
  }

  /** Prints a list as `format` lays it out, or the text `none` if it is empty. */
  list<Item>(items: readonly Item[], format: (items: readonly Item[]) => string, none: string): void {
    this.result(items, items.length > 0 ? format(items) : none);
  }

  /** Prints part of a streamed result. With `--json` it prints nothing, as only the whole result is wanted. */
  partial(text: string): void {
    if (!this.json) this.terminal.stdout.write(printable(text));
  }

  /** Writes to standard error without ending the line. */
  aside(text: string): void {
    this.terminal.stderr.write(printable(text));
  }

  note(text: string): void {
    this.aside(`${text}\n`);
  }

  warn(text: string): void {
    this.note(`Warning: ${text}`);
  }
}

/** Replaces control characters, because data and model replies can contain escape sequences that a terminal obeys. */
export function printable(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]/gu, "\uFFFD");
}
