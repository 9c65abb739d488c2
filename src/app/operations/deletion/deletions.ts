import { inject, injectable } from "inversify";
import type { Logger } from "pino";
import { parseDatasetRef, pinnedRef } from "../../../domain/data/datasets/dataset.ts";
import { messageOf, TunesmithError } from "../../../domain/errors.ts";
import { collect, paged } from "../../../domain/page.ts";
import { isFinished, UNFINISHED } from "../../../domain/runs/run.ts";
import type { ArtifactStore } from "../../../ports/artifact-store.ts";
import type { Custodian } from "../../../ports/custodian.ts";
import type { ReplyCache } from "../../../ports/reply-cache.ts";
import type { Config } from "../../config/config.ts";
import { Datasets } from "../../data/datasets/datasets.ts";
import { SourceDocuments } from "../../data/pipelines/source-documents.ts";
import { Runs } from "../../runs/runs.ts";
import { TOKENS } from "../../tokens.ts";
import { usersOfRun, usersOfVersions } from "./users.ts";

const USERS_NAMED = 10;

/** Deletes things and frees their space, unless that would leave anything else pointing at nothing. */
@injectable()
export class Deletions {
  constructor(
    @inject(Runs) private readonly runs: Runs,
    @inject(Datasets) private readonly datasets: Datasets,
    @inject(SourceDocuments) private readonly documents: SourceDocuments,
    @inject(TOKENS.custodian) private readonly custodian: Custodian,
    @inject(TOKENS.artifacts) private readonly artifacts: ArtifactStore,
    @inject(TOKENS.replyCache) private readonly replies: ReplyCache,
    @inject(TOKENS.config) private readonly config: Config,
    @inject(TOKENS.logger) private readonly logger: Logger,
  ) {}

  async run(id: string): Promise<void> {
    await this.runs.get(id);
    await this.custodian.exclusively(async (holdings) => {
      const run = await holdings.runs.find(id);
      if (!run) return;
      const unfinished = new TunesmithError("conflict", `Run ${id} has not finished. Cancel it, then delete it.`);
      if (!isFinished(run.status)) throw unfinished;
      const advice = "Remove those first, or to only hide it, archive it.";
      await refuseIfUsed(`Run ${id}`, usersOfRun(run, holdings, this.config), advice);
      if (!(await holdings.removeRun(id))) throw unfinished;
    });
    await this.sweep();
  }

  /** A bare name will do if it has one version. To take several, it has to be meant. */
  async dataset(ref: string, { all = false } = {}): Promise<void> {
    const { name, version } = parseDatasetRef(ref);
    if (all && version !== undefined) {
      throw new TunesmithError("invalid_request", `Ask for one version or for all: leave out \`all\`, or @${version}.`);
    }
    await this.datasets.get(ref);
    await this.custodian.exclusively(async (holdings) => {
      const stored = await collect(paged((page) => holdings.datasets.list(page)));
      const versions = stored.filter((each) => each.name === name && (version ?? each.version) === each.version);
      const [newest] = versions;
      if (!newest) return;
      if (versions.length > 1 && !all) {
        const advice = `Name one, such as ${pinnedRef(newest)}, or ask for all of them with --all or all=true.`;
        throw new TunesmithError("conflict", `Dataset ${name} has ${versions.length} versions. ${advice}`);
      }
      await refuseIfUsed(`Dataset ${ref}`, usersOfVersions(versions, holdings), "Delete those first.");
      for (const each of versions) await holdings.removeDataset(each);
    });
    await this.sweep();
  }

  /** Resolves to how many replies there were. */
  async replyCache(): Promise<number> {
    await refuseIfUsed("The reply cache", this.unfinishedPipelines(), "Wait for those, or cancel them.");
    const deleted = await this.replies.clear();
    await this.sweep();
    return deleted;
  }

  /** Brings the reply cache within `calls.cache_mb`. It never rejects. */
  async oldReplies(): Promise<void> {
    try {
      await this.replies.trim(this.config.calls.cache_mb * 1e6);
    } catch (error) {
      this.logger.warn(`The reply cache was not trimmed, which is tried again after the next run: ${messageOf(error)}`);
    }
  }

  private async *unfinishedPipelines(): AsyncGenerator<string> {
    for (const status of UNFINISHED) {
      for await (const { id } of paged((page) => this.runs.list({ kind: "pipeline", status }, page))) {
        yield `run ${id} keeps its progress there`;
      }
    }
  }

  /** The deletion has happened, so a failure here is not its failure. */
  private async sweep(): Promise<void> {
    try {
      await this.custodian.sweep((run) => this.artifacts.removeFolder(`runs/${run}`));
      await this.documents.removeUnused(paged((page) => this.runs.list({ kind: "pipeline" }, page)));
    } catch (error) {
      this.logger.error(`Some space could not be freed, which the next deletion tries again: ${messageOf(error)}`);
    }
  }
}

export async function refuseIfUsed(subject: string, users: AsyncIterable<string>, advice: string): Promise<void> {
  const named: string[] = [];
  for await (const user of users) {
    const isEnough = named.length === USERS_NAMED;
    named.push(isEnough ? "and more" : user);
    if (isEnough) break;
  }
  if (named.length > 0) throw new TunesmithError("conflict", `${subject} is in use: ${named.join("; ")}. ${advice}`);
}
