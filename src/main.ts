#!/usr/bin/env node
import { basename, relative } from "node:path";
import { runCli } from "./adapters/cli/cli.ts";
import { EXIT } from "./adapters/cli/exit.ts";

/** npm passes on a Ctrl-C that the terminal has already delivered, so one key press can arrive twice. */
const ECHO_MS = 500;

const interrupt = new AbortController();
let firstSignalAt: number | undefined;
for (const signal of ["SIGINT", "SIGTERM"] as const) {
  process.on(signal, () => {
    firstSignalAt ??= performance.now();
    if (performance.now() - firstSignalAt > ECHO_MS) process.exit(EXIT.cancelled);
    interrupt.abort();
  });
}

// A reader that has seen enough, such as `head`, is no fault.
for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE") throw error;
  });
}

const { stdin, stdout, stderr, env } = process;
const [, script = "", ...args] = process.argv;
const command = basename(script) === "tunesmith" ? "tunesmith" : `node ${relative(".", script)}`;
process.exitCode = await runCli(args, { stdin, stdout, stderr, command, env, interrupted: interrupt.signal });
