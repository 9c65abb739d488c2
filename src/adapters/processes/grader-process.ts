import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { z } from "zod";
import { isRecord } from "../../domain/collections.ts";
import { TunesmithError } from "../../domain/errors.ts";
import type { CommandSettings } from "../../domain/scoring/scorers/user-defined.ts";
import { parseJson } from "../../domain/text/json.ts";
import type { GraderScore } from "../../ports/graders.ts";
import { killGroup, spawnGroup } from "../shared/process-group.ts";

const MAX_OUTPUT = 2 ** 20;

const answerSchema = z.object({
  score: z.union([z.number(), z.boolean().transform(Number), z.null()]),
  reason: z.string().nullish(),
});

/** Why a grader gave no grade, with everything that it printed, since that usually shows the cause. */
export interface GraderFailure {
  readonly fault: string;
  readonly printed: string;
}

/** One running grading program, which is sent one sample at a time. It cannot be reused after a failure. */
export class GraderProcess {
  private readonly child: ChildProcessWithoutNullStreams;
  private readonly closed: Promise<void>;
  private asked = 0;
  private printed = "";
  private unfinishedLine = "";
  private lastGrade: GraderScore | undefined;
  private waiting: PromiseSettlers | undefined;

  constructor(
    name: string,
    private readonly settings: CommandSettings,
    env: NodeJS.ProcessEnv,
  ) {
    const [program, ...args] = settings.run;
    this.child = spawnGroup(program, args, { cwd: settings.cwd, env });
    this.closed = new Promise((resolve) => this.child.on("close", () => resolve()));
    this.child.on("error", ({ code }: NodeJS.ErrnoException) => {
      const message = `commands.${name}: "${program}" did not start (${code}). Check its \`run\` and \`cwd\`.`;
      this.waiting?.reject(new TunesmithError("invalid_config", message));
    });
    this.child.on("close", (code, signal) => this.onEnd(code ?? signal));
    // A write error only means that the program exited without reading its input, and its exit is handled separately.
    this.child.stdin.on("error", () => {});
    this.child.stderr.setEncoding("utf8").on("data", (text: string) => this.keep(text));
    this.child.stdout.setEncoding("utf8").on("data", (text: string) => this.onOutput(text));
  }

  get running(): boolean {
    return this.child.exitCode === null && this.child.signalCode === null;
  }

  async ask(sample: object, signal: AbortSignal): Promise<GraderScore | GraderFailure> {
    const { timeout_seconds, persistent } = this.settings;
    const abort = (): void => this.waiting?.reject(signal.reason);
    const timer = setTimeout(() => this.fail(`gave no score in ${timeout_seconds} s`), timeout_seconds * 1000);
    signal.addEventListener("abort", abort);
    this.printed = "";
    try {
      return await new Promise((resolve, reject) => {
        this.waiting = { resolve, reject };
        this.child.stdin.write(`${JSON.stringify({ id: ++this.asked, ...sample })}\n`);
        if (!persistent) this.child.stdin.end();
      });
    } finally {
      this.waiting = undefined;
      clearTimeout(timer);
      signal.removeEventListener("abort", abort);
    }
  }

  async stop(): Promise<void> {
    if (this.running) killGroup(this.child);
    this.child.stdout.destroy();
    this.child.stderr.destroy();
    await this.closed;
  }

  private keep(text: string): boolean {
    const fits = this.printed.length + text.length <= MAX_OUTPUT;
    if (fits) this.printed += text;
    else this.fail("printed over 1 MB for one sample");
    return fits;
  }

  private onOutput(text: string): void {
    if (!this.waiting || !this.keep(text)) return;
    const lines = (this.unfinishedLine + text).split("\n");
    this.unfinishedLine = lines.pop() ?? "";
    for (const line of lines) this.onLine(line);
  }

  /** Lines without a score are ignored, so that a stray print does no harm. */
  private onLine(line: string): void {
    if (!/^\s*\{.*"score"/.test(line)) return;
    const json = parseJson(line);
    const answer = answerSchema.safeParse(json).data;
    if (!answer) {
      this.fail('did not answer as {"score": NUMBER, "reason": TEXT}');
      return;
    }
    this.lastGrade = { score: answer.score, reason: answer.reason ?? undefined };
    if (!this.settings.persistent) return;
    // The id is checked because one extra line would otherwise give every later sample the score of its neighbour.
    if (isRecord(json) && json.id === this.asked) this.waiting?.resolve(this.lastGrade);
    else this.fail('did not repeat the sample\'s "id" in its answer');
  }

  private onEnd(status: number | string | null): void {
    this.onLine(this.unfinishedLine);
    if (status !== 0) this.fail(`ended with ${status}`);
    else if (this.lastGrade && !this.settings.persistent) this.waiting?.resolve(this.lastGrade);
    else this.fail('ended without a line such as {"score": 1}');
  }

  private fail(fault: string): void {
    this.waiting?.resolve({ fault, printed: this.printed });
  }
}

interface PromiseSettlers {
  resolve(outcome: GraderScore | GraderFailure): void;
  reject(error: unknown): void;
}
