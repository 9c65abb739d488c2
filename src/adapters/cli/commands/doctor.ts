import type { Command } from "commander";
import type { DoctorFinding } from "../../../app/operations/doctor/checks.ts";
import { CONFIG_OVERRIDES } from "../arguments.ts";
import type { CliContext } from "../context.ts";
import { ExitCodeError } from "../exit.ts";

const LABELS = { ok: "ok  ", warning: "warn", failed: "FAIL" };

export function addDoctorCommand(program: Command, context: CliContext): void {
  program
    .command("doctor")
    .description("check the config, keys, storage, disk, memory and engine, and say what to fix; it changes nothing")
    .argument(...CONFIG_OVERRIDES)
    .action(async (overrides: string[]) => {
      const { dataDir, config: file } = context.localOptions;
      const { diagnose } = await import("../../../app/operations/doctor/doctor.ts");
      const { probesFor } = await import("../../../app/composition/doctor.ts");
      const sources = { file, env: context.terminal.env, overrides };
      const findings = await diagnose(sources, dataDir, (config) => probesFor(config, dataDir));
      const ok = findings.every(({ status }) => status !== "failed");
      context.output.result({ ok, findings }, formatFindings(findings));
      if (!ok) throw new ExitCodeError();
    });
}

function formatFindings(findings: readonly DoctorFinding[]): string {
  const width = Math.max(...findings.map(({ check }) => check.length));
  const lines = findings.map(({ check, status, message }) => `${LABELS[status]}  ${check.padEnd(width)}  ${message}`);
  const failures = findings.filter(({ status }) => status === "failed");
  const salvaged = failures.some(({ check }) => check === "config")
    ? " The rest were made without the faulty settings."
    : "";
  const verdict =
    failures.length === 0 ? "Nothing failed." : `${failures.length} of ${findings.length} checks failed.${salvaged}`;
  return [...lines, "", verdict].join("\n");
}
