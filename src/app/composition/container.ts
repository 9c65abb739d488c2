import "reflect-metadata";
import { appendFileSync, fstatSync } from "node:fs";
import { extname } from "node:path";
import { Container, type Newable } from "inversify";
import { type DestinationStream, destination, type Logger, pino } from "pino";
import { FormatReader } from "../../adapters/formats/format-reader.ts";
import { FormatWriter } from "../../adapters/formats/format-writer.ts";
import { htmlReports } from "../../adapters/html/html-reports.ts";
import { HubDatasetSource } from "../../adapters/hub/hub-dataset-source.ts";
import { ChildProcessPool } from "../../adapters/processes/child-process-pool.ts";
import { CommandGraders } from "../../adapters/processes/command-graders.ts";
import { FolderProject } from "../../adapters/project/folder-project.ts";
import { FolderReleaseStore } from "../../adapters/project/folder-release-store.ts";
import { systemClock } from "../../adapters/system-clock.ts";
import * as moduleApi from "../../module-api.ts";
import type { ProcessPool } from "../../ports/process-pool.ts";
import { AnalysisKind } from "../analysis/analysis.ts";
import { SteeringDirections } from "../analysis/steering-directions.ts";
import type { Config } from "../config/config.ts";
import { PipelineKind } from "../data/pipelines/pipeline.ts";
import { EvalKind } from "../evaluation/eval.ts";
import { CUSTOM_MIDDLEWARE } from "../models/calls/custom-middleware.ts";
import { withoutKeys } from "../operations/access/secrets.ts";
import { RUN_KIND, type RunKind } from "../runs/kinds.ts";
import { GIVEN_SCORERS } from "../scoring/custom-scorers.ts";
import { TinkerCheckpoints } from "../serving/tinker/checkpoints.ts";
import { TOKENS } from "../tokens.ts";
import { DpoKind } from "../training/dpo.ts";
import { DistillKind } from "../training/rl/distill.ts";
import { GrpoKind } from "../training/rl/grpo.ts";
import { SftKind } from "../training/sft.ts";
import { TuneKind } from "../tuning/tune.ts";
import type { CustomAdapters } from "./custom-adapters.ts";
import { bindModels } from "./models.ts";
import { bindStorage, bindTrackers } from "./storage.ts";

export function createProcessPool(): ProcessPool & { close(): Promise<void> } {
  return new ChildProcessPool(new URL(`pool-process${extname(import.meta.url)}`, import.meta.url));
}

/** The pool of every service in this process that is not given its own. */
export const processPool = createProcessPool();

/** The composition root. Its folder is the one place that names driven adapters. */
export async function createContainer(custom: CustomAdapters, dataDir: string, projectDir: string): Promise<Container> {
  const { config, ports } = custom;
  const readLimits = {
    maxFileBytes: config.limits.upload_bytes,
    maxRowBytes: config.limits.row_bytes,
    maxDepth: config.limits.nesting,
  };

  const container = new Container({ autobind: true, defaultScope: "Singleton" });
  container.bind(TOKENS.config).toConstantValue(config);
  container.bind(TOKENS.logger).toConstantValue(openLog(config));
  container.bind(TOKENS.clock).toConstantValue(systemClock);
  container.bind(TOKENS.processPool).toConstantValue(processPool);
  container.bind(TOKENS.datasetReader).toConstantValue(new FormatReader(readLimits));
  container.bind(TOKENS.datasetWriter).toConstantValue(new FormatWriter());
  container.bind(TOKENS.htmlReports).toConstantValue(htmlReports);
  container.bind(TOKENS.datasetSource).toConstantValue(new HubDatasetSource(config.env));
  container.bind(TOKENS.graders).toConstantValue(new CommandGraders(config.commands, config.env));
  container.bind(TOKENS.project).toConstantValue(new FolderProject(projectDir, moduleApi));
  container.bind(TOKENS.releaseStore).toConstantValue(new FolderReleaseStore(projectDir));
  container.bind(CUSTOM_MIDDLEWARE).toConstantValue(custom.middleware);
  container.bind(GIVEN_SCORERS).toConstantValue(custom.scorers);
  bindModels(container, custom, dataDir);
  await bindStorage(container, custom, dataDir);
  for (const [name, adapter] of Object.entries(ports)) {
    container.rebind<unknown>(TOKENS[name as keyof typeof TOKENS]).toConstantValue(adapter);
  }
  bindTrackers(container, custom, dataDir);
  bindUseCases(container);
  return container;
}

const STDERR = 2;

function openLog({ log: { level }, env }: Config): Logger {
  const hooks = { streamWrite: (line: string) => withoutKeys(line, env.TUNESMITH_API_KEY) };
  return pino({ level, hooks }, fstatSync(STDERR).isFile() ? lossyFile(STDERR) : destination(STDERR));
}

/** A log file that drops lines when the disk is full. Pino's own stream would end the process, or hang it at exit. */
function lossyFile(fd: number): DestinationStream {
  let mayBeTorn = false;
  return {
    write(line) {
      try {
        appendFileSync(fd, mayBeTorn ? `\n${line}` : line);
        mayBeTorn = false;
      } catch {
        mayBeTorn = true;
      }
    },
  };
}

const RUN_KINDS: readonly Newable<RunKind>[] = [
  SftKind,
  DpoKind,
  GrpoKind,
  DistillKind,
  EvalKind,
  PipelineKind,
  AnalysisKind,
  TuneKind,
];

/** Binds the use cases that are asked for by a token. The container binds any other when it is first asked for. */
function bindUseCases(container: Container): void {
  for (const kind of RUN_KINDS) container.bind(RUN_KIND).to(kind);
  container.bind(TOKENS.directions).toDynamicValue((context) => context.get(SteeringDirections));
  container.bind(TOKENS.servedCheckpoints).toDynamicValue((context) => context.get(TinkerCheckpoints));
}
