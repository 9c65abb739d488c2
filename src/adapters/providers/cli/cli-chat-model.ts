import { existsSync } from "node:fs";
import { link, mkdir, mkdtemp, rm, symlink, writeFile } from "node:fs/promises";
import { homedir, tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { isRecord } from "../../../domain/collections.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import { refusePenalties } from "../../../domain/models/penalties.ts";
import { ProviderError } from "../../../domain/models/provider-error.ts";
import type { ProviderSettingsOf } from "../../../domain/models/provider-settings.ts";
import { parseJson } from "../../../domain/text/json.ts";
import type { ChatCallControls, ChatModel, ChatReply, ChatRequest } from "../../../ports/chat-model.ts";
import { killGroup, spawnGroup } from "../../shared/process-group.ts";
import type { ProviderContext } from "../context.ts";
import { redactedError } from "../failures.ts";
import { ReplyBuilder } from "../reply-builder.ts";
import type { AgentCli } from "./agent.ts";

const SECRET_NAME = /KEY|TOKEN(?!S)|SECRET|PASSWORD/i;
/** Shorter values are switches such as "1" rather than secrets, and redacting them would garble messages. */
const MIN_SECRET_LENGTH = 8;

/** Uses a coding agent's CLI as a chat model. Each call runs one process in an empty folder, with tools off. */
export class CliChatModel implements ChatModel {
  private readonly closing = new AbortController();
  private readonly env: NodeJS.ProcessEnv;
  private readonly secrets: string[];

  constructor(
    private readonly agent: AgentCli,
    private readonly settings: ProviderSettingsOf<"codex_cli" | "claude_cli">,
    private readonly context: ProviderContext,
  ) {
    const variables = Object.entries(context.env);
    this.env = Object.fromEntries(
      variables.filter(([name]) => !SECRET_NAME.test(name) || agent.ownVariables.test(name)),
    );
    this.secrets = variables.flatMap(([name, value = ""]) =>
      SECRET_NAME.test(name) && value.length >= MIN_SECRET_LENGTH ? [value] : [],
    );
  }

  async chat(request: ChatRequest, { signal, onDelta }: ChatCallControls = {}): Promise<ChatReply> {
    const { name } = this.context;
    if (request.tools?.length && request.toolChoice !== "none") {
      throw new TunesmithError("invalid_request", `The provider "${name}" is a CLI, which cannot be given tools.`);
    }
    const { frequency_penalty, presence_penalty } = request.generation ?? {};
    refusePenalties([frequency_penalty, presence_penalty], `The CLI of the provider "${name}"`);
    const reply = new ReplyBuilder(onDelta);
    const folder = await mkdtemp(join(tmpdir(), "tunesmith-agent-"));
    const seconds = this.settings.timeout_seconds;
    const limit = new AbortController();
    const late = new ProviderError(`gave no reply within its timeout_seconds of ${seconds}.`, { retryable: true });
    const timer = setTimeout(() => limit.abort(late), seconds * 1000);
    try {
      await this.run(request, reply, folder, AbortSignal.any([limit.signal, this.closing.signal, signal ?? []].flat()));
      return reply.build();
    } catch (error) {
      signal?.throwIfAborted();
      if (!(error instanceof ProviderError)) throw error;
      const unauthorized = `is not signed in. Sign in with ${this.agent.command}, or set ${this.agent.keyVariable}`;
      throw redactedError(error, { name, secrets: this.secrets, unauthorized });
    } finally {
      clearTimeout(timer);
      await rm(folder, { recursive: true, force: true });
    }
  }

  async close(): Promise<void> {
    this.closing.abort(new ProviderError("has been closed.", { retryable: false }));
  }

  private async run(request: ChatRequest, reply: ReplyBuilder, folder: string, signal: AbortSignal): Promise<void> {
    const { args, stdin, files, env } = this.agent.invocation(request, this.context.model);
    const cwd = join(folder, "work");
    await mkdir(cwd);
    const home = await this.emptyHome(join(folder, "home"));
    for (const [name, content] of Object.entries(files)) await writeFile(join(cwd, name), content);
    const command = this.settings.command ?? this.agent.command;
    const read = this.agent.reader(reply, request);
    let started = false;
    const exit = await runProgram(
      { command, args, stdin, cwd, env: { ...this.env, ...home, ...env }, signal },
      (line) => {
        const event = parseJson(line);
        if (!isRecord(event)) return;
        started = true;
        read(event);
      },
    );
    if (reply.finishReason) return;
    if (reply.lastFailure) throw reply.lastFailure;
    // A program that fails before its first event, for example on an unknown flag, would fail again, so it is not
    // retried.
    throw new ProviderError(`ended (${exit.status}) without a complete reply. ${exit.stderr}`.trim(), {
      retryable: started,
    });
  }

  /**
   * Creates an empty home folder for the program, and returns the environment variable that selects it. The sign-in
   * file is linked rather than copied, so that a refreshed token is kept.
   */
  private async emptyHome(path: string): Promise<NodeJS.ProcessEnv> {
    if (!this.agent.home) return {};
    const { variable, folder, signInFile } = this.agent.home;
    await mkdir(path);
    const signIn = resolve(this.env[variable] || join(homedir(), folder), signInFile);
    // On Windows a symbolic link takes a privilege that most users lack.
    if (existsSync(signIn)) await (process.platform === "win32" ? link : symlink)(signIn, join(path, signInFile));
    return { [variable]: path };
  }
}

interface ProgramOptions {
  readonly command: string;
  readonly args: readonly string[];
  readonly stdin: string;
  readonly cwd: string;
  readonly env: NodeJS.ProcessEnv;
  readonly signal: AbortSignal;
}

interface ProgramExit {
  /** The exit code, or the signal that ended the program. */
  readonly status: number | string;
  readonly stderr: string;
}

const MAX_STDERR = 2 ** 16;

/** Runs a program without a shell. The program and its children have always ended by the time this settles. */
async function runProgram(launch: ProgramOptions, onLine: (line: string) => void): Promise<ProgramExit> {
  const { command, args, stdin, cwd, env, signal } = launch;
  signal.throwIfAborted();
  const child = spawnGroup(command, args, { cwd, env });
  const closed = new Promise<ProgramExit["status"]>((resolve) =>
    child.on("close", (code, by) => resolve(code ?? `${by}`)),
  );
  await new Promise((resolve, reject) => child.on("spawn", resolve).on("error", reject)).catch((error) => {
    const advice = "Install it, or give its path as the provider's `command`.";
    throw new TunesmithError("invalid_config", `The program "${command}" did not start (${error.code}). ${advice}`);
  });

  const kill = (): void => killGroup(child);
  signal.addEventListener("abort", kill);
  let stderr = "";
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    if (stderr.length < MAX_STDERR) stderr += text;
  });
  // A write error only means that the program exited without reading its input, and its exit is handled separately.
  child.stdin.on("error", () => {}).end(stdin);
  try {
    signal.throwIfAborted();
    for await (const line of createInterface({ input: child.stdout })) onLine(line);
    const status = await closed;
    signal.throwIfAborted();
    return { status, stderr };
  } finally {
    signal.removeEventListener("abort", kill);
    if (child.exitCode === null && child.signalCode === null) kill();
    child.stdout.destroy();
    await closed;
  }
}
