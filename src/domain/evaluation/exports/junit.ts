import { scaleOf, scorerName } from "../../scoring/scorers/scorers.ts";
import { withVisibleControls } from "../../text/controls.ts";
import type { EvalSample } from "../sample.ts";
import { type EvalReport, questionOf, shownReply, shownTargets, titleOf } from "./eval-report.ts";

interface JunitProblem {
  readonly tag: "failure" | "error" | "skipped";
  readonly message: string;
}

/** Writes a JUnit suite for each scorer. The samples are read twice, because a suite's counts precede its cases. */
export async function* evalJunit(report: EvalReport): AsyncGenerator<string> {
  const { run, spec, samples } = report;
  yield `<?xml version="1.0" encoding="UTF-8"?>\n<testsuites${attributes({ name: titleOf(report) })}>\n`;
  if (run.status !== "succeeded") {
    // Add a failing case, or a run that stopped before its first wrong answer would appear to pass.
    const message = `${run.id} is ${run.status}. ${run.error?.message ?? ""}`.trim();
    yield '<testsuite name="run" tests="1" failures="0" errors="1" skipped="0">\n';
    yield `<testcase classname="run" name="finishes"><error${attributes({ message })}/></testcase>\n</testsuite>\n`;
  }
  for (const scorer of spec.scorers) {
    const [name, { pass }] = [scorerName(scorer), scaleOf(scorer)];
    const counts = { tests: 0, failure: 0, error: 0, skipped: 0 };
    for await (const sample of samples()) {
      counts.tests++;
      const problem = problemIn(sample, name, pass);
      if (problem) counts[problem.tag]++;
    }
    const { tests, failure: failures, error: errors, skipped } = counts;
    yield `<testsuite${attributes({ name, tests, failures, errors, skipped })}>\n`;
    for await (const sample of samples()) {
      const row = `row ${sample.row_id}${spec.repeats > 1 ? `, repeat ${sample.repeat}` : ""}`;
      const classname = `${spec.name ?? spec.eval ?? spec.dataset.split("@")[0]}.${name}`;
      const head = attributes({ classname, name: row, time: (sample.latency_ms ?? 0) / 1000 });
      yield `<testcase${head}>${body(sample, problemIn(sample, name, pass))}</testcase>\n`;
    }
    yield "</testsuite>\n";
  }
  yield "</testsuites>\n";
}

function problemIn({ status, error, scores }: EvalSample, name: string, pass: number | null): JunitProblem | undefined {
  if (status === "failed") return { tag: "error", message: error ?? "The sample failed." };
  const { value = null, reason } = scores[name] ?? {};
  if (value === null) return { tag: "skipped", message: reason ?? "The reply could not be scored." };
  if (pass === null || value >= pass) return undefined;
  return { tag: "failure", message: `Scored ${value}, and a pass is ${pass}. ${reason ?? ""}`.trim() };
}

function body(sample: EvalSample, problem: JunitProblem | undefined): string {
  const reply = `<system-out>${xmlText(shownReply(sample) ?? "")}</system-out>`;
  if (!problem) return reply;
  const { tag, message } = problem;
  const details = `Question: ${questionOf(sample)}\nTarget: ${shownTargets(sample).join(", ")}\nReply: ${shownReply(sample) ?? ""}`;
  return `<${tag}${attributes({ message })}>${xmlText(details)}</${tag}>${reply}`;
}

function attributes(values: Readonly<Record<string, string | number>>): string {
  return Object.entries(values)
    .map(([name, value]) => ` ${name}="${xmlText(String(value))}"`)
    .join("");
}

/** Escapes text for XML, including tabs and line breaks, which a parser would otherwise normalise. */
function xmlText(text: string): string {
  return withVisibleControls(text).replace(/[&<>"\t\n\r]/g, (character) => `&#${character.charCodeAt(0)};`);
}
