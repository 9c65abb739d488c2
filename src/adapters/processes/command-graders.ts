import pLimit, { type LimitFunction } from "p-limit";
import { TunesmithError } from "../../domain/errors.ts";
import type { CommandSettings } from "../../domain/scoring/scorers/user-defined.ts";
import type { Grader, GraderRegistry, GraderScore } from "../../ports/graders.ts";
import { GraderProcess } from "./grader-process.ts";

/** The environment variables that a grader always gets. This is an allow list, because an API key can have any name. */
const BASIC_VARIABLE =
  /^(PATH|PATHEXT|HOME|USER|USERPROFILE|SYSTEMROOT|TE?MP|TMPDIR|TZ|LANG|LC_\w+|VIRTUAL_ENV|CONDA_PREFIX|PYTHONPATH)$/i;
/** Without these variables, Python buffers its output and reads its input in the locale's encoding. */
const PYTHON_SETTINGS = { PYTHONUNBUFFERED: "1", PYTHONUTF8: "1" };
/** Shorter values are switches such as "1" rather than secrets, and redacting them would garble messages. */
const MIN_SECRET_LENGTH = 8;
const MAX_OUTPUT_SHOWN = 1000;

/** The grading programs that are listed under `commands` in the config. */
export class CommandGraders implements GraderRegistry {
  readonly names: readonly string[];

  constructor(
    private readonly commands: Readonly<Record<string, CommandSettings>>,
    private readonly env: NodeJS.ProcessEnv,
  ) {
    this.names = Object.keys(commands);
  }

  open(name: string): Grader {
    const settings = this.names.includes(name) ? this.commands[name] : undefined;
    if (settings) return new CommandGrader(name, settings, this.env);
    throw new TunesmithError("invalid_config", `The command "${name}" is no longer in the config. Put it back.`);
  }
}

class CommandGrader implements Grader {
  private readonly limit: LimitFunction;
  private readonly env: NodeJS.ProcessEnv;
  private readonly idle: GraderProcess[] = [];
  private readonly unfinished = new Set<Promise<GraderScore>>();
  private readonly closing = new AbortController();

  constructor(
    private readonly name: string,
    private readonly settings: CommandSettings,
    env: NodeJS.ProcessEnv,
  ) {
    const passed = Object.entries(env).filter(([key]) => BASIC_VARIABLE.test(key) || settings.pass_env.includes(key));
    this.env = { ...PYTHON_SETTINGS, ...Object.fromEntries(passed) };
    this.limit = pLimit(settings.concurrency);
  }

  grade(sample: object, signal?: AbortSignal): Promise<GraderScore> {
    const until = AbortSignal.any(signal ? [signal, this.closing.signal] : [this.closing.signal]);
    const grade = this.limit(() => this.ask(sample, until));
    this.unfinished.add(grade);
    return grade.finally(() => this.unfinished.delete(grade));
  }

  async close(): Promise<void> {
    this.closing.abort();
    await Promise.allSettled(this.unfinished);
    await Promise.all(this.idle.splice(0).map((program) => program.stop()));
  }

  private async ask(sample: object, signal: AbortSignal): Promise<GraderScore> {
    signal.throwIfAborted();
    const idle = this.idle.pop();
    const program = idle?.running ? idle : new GraderProcess(this.name, this.settings, this.env);
    let reusable = false;
    try {
      const outcome = await program.ask(sample, signal);
      if ("fault" in outcome) {
        const printed = this.hideSecrets(outcome.printed).trim().slice(-MAX_OUTPUT_SHOWN);
        return { score: null, reason: `The command "${this.name}" ${outcome.fault}. ${printed}`.trim() };
      }
      reusable = this.settings.persistent;
      const reason = outcome.reason ?? (outcome.score === null ? `The command "${this.name}" gave no score.` : "");
      return { score: outcome.score, ...(reason && { reason: this.hideSecrets(reason) }) };
    } finally {
      if (reusable) this.idle.push(program);
      else await program.stop();
    }
  }

  private hideSecrets(text: string): string {
    return this.settings.pass_env.reduce((shown, variable) => {
      const value = this.env[variable] ?? "";
      return value.length < MIN_SECRET_LENGTH ? shown : shown.replaceAll(value, `[${variable}]`);
    }, text);
  }
}
