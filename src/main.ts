#!/usr/bin/env node
import { basename, relative } from "node:path";
import { runCli } from "./adapters/cli/cli.ts";
import { EXIT } from "./adapters/cli/exit.ts";
import { asDiskFull } from "./domain/operations/storage/disk-full.ts";

/** A second signal within this time is ignored, because npm forwards a Ctrl-C that the terminal already delivered. */
const DUPLICATE_SIGNAL_MS = 500;
/** After an interrupt, how long the process stays alive so that its last output can be written. */
const FLUSH_MS = 2000;

const interrupt = new AbortController();
let firstSignalAt: number | undefined;
for (const signal of ["SIGINT", "SIGTERM"] as const) {
  process.on(signal, () => {
    firstSignalAt ??= performance.now();
    if (performance.now() - firstSignalAt > DUPLICATE_SIGNAL_MS) process.exit(EXIT.cancelled);
    interrupt.abort();
  });
}

let outputWasLost = false;
for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error: NodeJS.ErrnoException) => {
    // A reader that closes the pipe early, such as `head`, is not an error.
    if (error.code === "EPIPE") return;
    // A full disk must not end a server, or a run that is being followed.
    if (!asDiskFull(error)) throw error;
    outputWasLost ||= stream === process.stdout;
  });
}
process.on("exit", () => {
  if (!outputWasLost) return;
  process.stderr.write("Some output was lost: the disk that it went to is full.\n");
  process.exitCode ||= EXIT.failed;
});

const { stdin, stdout, stderr, env } = process;
const [, script = "", ...args] = process.argv;
const command = basename(script) === "tunesmith" ? "tunesmith" : `node ${relative(".", script)}`;
// If Node runs out of work before the command ends, that is not a success.
process.exitCode = EXIT.failed;
void runCli(args, { stdin, stdout, stderr, command, env, interrupted: interrupt.signal }).then((code) => {
  process.exitCode = code;
  // After an interrupt, exit without waiting for connections that a hung server keeps open.
  if (interrupt.signal.aborted) setTimeout(() => process.exit(), FLUSH_MS).unref();
});
