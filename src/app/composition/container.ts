import { FormatReader } from "../../adapters/formats/format-reader.ts";
import { FormatWriter } from "../../adapters/formats/format-writer.ts";
import { htmlReports } from "../../adapters/html/html-reports.ts";
import { HubDatasetSource } from "../../adapters/hub/hub-dataset-source.ts";
import { ChildProcessPool } from "../../adapters/processes/child-process-pool.ts";
import { CommandGraders } from "../../adapters/processes/command-graders.ts";
import { FolderProject } from "../../adapters/project/folder-project.ts";
import { FolderReleaseStore } from "../../adapters/project/folder-release-store.ts";
import { systemClock } from "../../adapters/system-clock.ts";
import type { Config } from "../config/config.ts";
import { TOKENS } from "../tokens.ts";
import { openLog } from "./log.ts";
import { bindModels } from "./models.ts";
import { bindStorage } from "./storage.ts";
import { bindTrackers } from "./trackers.ts";
import { bindUseCases } from "./use-cases.ts";
import "reflect-metadata";
import "reflect-metadata";
import { extname } from "node:path";
import { Container } from "inversify";
import * as publicApi from "../../index.ts";

/** Shared by all the services in one process, as its cores are. */
export const processPool = new ChildProcessPool(new URL(`pool-process${extname(import.meta.url)}`, import.meta.url));

/** The composition root. Its folder is the one place that names driven adapters. */
export async function createContainer(config: Config, dataDir: string, projectDir: string): Promise<Container> {
  const readLimits = {
    maxFileBytes: config.limits.upload_bytes,
    maxRowBytes: config.limits.row_bytes,
    maxDepth: config.limits.nesting,
  };

  const container = new Container({ defaultScope: "Singleton" });
  container.bind(TOKENS.config).toConstantValue(config);
  container.bind(TOKENS.logger).toConstantValue(openLog(config));
  container.bind(TOKENS.clock).toConstantValue(systemClock);
  container.bind(TOKENS.processPool).toConstantValue(processPool);
  container.bind(TOKENS.datasetReader).toConstantValue(new FormatReader(readLimits));
  container.bind(TOKENS.datasetWriter).toConstantValue(new FormatWriter());
  container.bind(TOKENS.htmlReports).toConstantValue(htmlReports);
  container.bind(TOKENS.datasetSource).toConstantValue(new HubDatasetSource(config.env));
  container.bind(TOKENS.graders).toConstantValue(new CommandGraders(config.commands, config.env));
  container.bind(TOKENS.project).toConstantValue(new FolderProject(projectDir, publicApi));
  container.bind(TOKENS.releaseStore).toConstantValue(new FolderReleaseStore(projectDir));
  bindModels(container, config, dataDir);
  await bindStorage(container, config, dataDir);
  bindTrackers(container, config, dataDir);
  bindUseCases(container);
  return container;
}
