import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { PassThrough, Writable } from "node:stream";
import { onTestFinished } from "vitest";
import { runCli as runProgram } from "../../../src/adapters/cli/cli.ts";
import { startPrivateServer } from "../../../src/lifecycle/private-server/server.ts";

/** With its private server in this process too, since starting another from source takes seconds. */
export const runCli = (args, terminal) => runProgram(args, terminal, startPrivateServer);

/** A terminal that records what is written, and can wait for it. */
export function fakeTerminal({ isTTY = false } = {}) {
  const written = { stdout: "", stderr: "" };
  const watchers = [];
  const stream = (name) =>
    new Writable({
      write(chunk, _, done) {
        written[name] += chunk;
        for (const watch of watchers) watch();
        done();
      },
    });
  const interrupt = new AbortController();
  return {
    written,
    terminal: {
      stdin: new PassThrough(),
      stdout: stream("stdout"),
      stderr: Object.assign(stream("stderr"), { isTTY, columns: 60 }),
      command: "tunesmith",
      env: {},
      interrupted: interrupt.signal,
    },
    pressCtrlC: () => interrupt.abort(),
    shows: (pattern) =>
      new Promise((resolve) => {
        const watch = () => {
          const match = pattern.exec(written.stdout + written.stderr);
          if (match) resolve(match);
        };
        watchers.push(watch);
        watch();
      }),
  };
}

/** A scratch folder, and the CLI run in this process with its data there. */
export function project(files = {}) {
  const folder = mkdtempSync(join(tmpdir(), "tunesmith-cli-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  const path = (name) => join(folder, name);
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(path(name)), { recursive: true });
    writeFileSync(path(name), content);
  }

  function start(...args) {
    const screen = fakeTerminal();
    const exited = runCli([...args, "--data-dir", path("data")], screen.terminal);
    return { ...screen, finished: exited.then((code) => ({ code, ...screen.written })) };
  }
  const run = (...args) => start(...args).finished;
  const json = async (...args) => JSON.parse((await run(...args, "--json")).stdout);
  return { path, start, run, json };
}
