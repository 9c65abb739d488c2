import { createTwoFilesPatch } from "diff";
import { inject, injectable } from "inversify";
import pLimit from "p-limit";
import { TunesmithError } from "../../domain/errors.ts";
import {
  type BuiltPrompt,
  DEV_VERSION,
  familyOf,
  type PinnedPrompt,
  type PromptDiff,
  type PromptListing,
  type PromptRelease,
  type PromptReleaseRequest,
  promptRef,
  promptRefSchema,
  RELEASE_ALIAS,
} from "../../domain/models/prompts.ts";
import { didYouMean } from "../../domain/text/nearest.ts";
import { rethrowAt, validate } from "../../domain/validation.ts";
import type { ReleaseStore } from "../../ports/release-store.ts";
import { textHash } from "../project/document-text.ts";
import { TOKENS } from "../tokens.ts";
import { WorkingPrompts } from "./working-prompts.ts";

/** Manages versioned system prompts: the working version, the releases, and the `release` alias. */
@injectable()
export class Prompts {
  /** Serialises moves of the alias, because each move reads the alias's history and then writes it. */
  private readonly serially = pLimit(1);

  constructor(
    @inject(WorkingPrompts) private readonly working: WorkingPrompts,
    @inject(TOKENS.releaseStore) private readonly store: ReleaseStore,
  ) {}

  /** Resolves a reference such as `persona@release`, `persona.short@v1` or `persona@dev`. */
  async get(ref: string): Promise<PinnedPrompt> {
    const [name = "", version = ""] = validate(promptRefSchema, ref, "invalid_request").split("@");
    const family = familyOf(name);
    await this.requireKnown(family);
    if (version === DEV_VERSION) return { ...(await this.working.build(name)), version };
    const release = await this.find(family, version);
    const variant = release.variants.find((each) => each.name === name);
    if (variant) return { ...variant, version: release.version };
    const names = release.variants.map((each) => each.name).join(", ");
    throw new TunesmithError("not_found", `${promptRef(release)} has no "${name}". It has: ${names}.`);
  }

  /** Like `get`, but reports an unknown prompt as an error at the key `where` of a spec or the config. */
  pin(ref: string, where: string): Promise<PinnedPrompt> {
    return this.get(ref).catch(rethrowAt(where, "not_found"));
  }

  /** Builds the working version of each variant of one prompt, or of every prompt if `family` is omitted. */
  async build(family?: string): Promise<PinnedPrompt[]> {
    if (family !== undefined) await this.requireKnown(family);
    const names = (await this.working.names()).filter((name) => family === undefined || familyOf(name) === family);
    return Promise.all(names.map(async (name) => ({ ...(await this.working.build(name)), version: DEV_VERSION })));
  }

  async list(): Promise<PromptListing[]> {
    return Promise.all((await this.families()).map((name) => this.listing(name)));
  }

  async release(name: string, { version, note, promote = true }: PromptReleaseRequest): Promise<PromptRelease> {
    const variants = (await this.build(name)).map(({ version: _, ...built }) => built);
    if (variants.length === 0) throw new TunesmithError("not_found", `There is no prompts/${name}.md to release.`);
    const release = { name, version, created_at: new Date().toISOString(), note, variants };
    if (!(await this.store.add(release))) {
      throw new TunesmithError("conflict", `${promptRef(release)} exists, and never changes. Choose a new version.`);
    }
    if (promote) await this.promote(name, version);
    return release;
  }

  promote(name: string, version: string): Promise<PromptRelease> {
    return this.serially(async () => {
      await this.requireKnown(name);
      const release = await this.find(name, version);
      const history = await this.store.promoted(name);
      if (history.at(-1) !== release.version) await this.store.setPromoted(name, [...history, release.version]);
      return release;
    });
  }

  /** Undoes the alias's last move. The alias therefore returns only to a release that was in use before. */
  rollback(name: string): Promise<PromptRelease> {
    return this.serially(async () => {
      await this.requireKnown(name);
      const history = (await this.store.promoted(name)).slice(0, -1);
      const earlier = history.at(-1);
      if (earlier === undefined) {
        throw new TunesmithError("conflict", `${name}@${RELEASE_ALIAS} has no earlier version to go back to.`);
      }
      const release = await this.find(name, earlier);
      await this.store.setPromoted(name, history);
      return release;
    });
  }

  async diff(fromRef: string, toRef: string): Promise<PromptDiff> {
    const [old, now] = await Promise.all([this.get(fromRef), this.get(toRef)]);
    const [from, to] = [promptRef(old), promptRef(now)];
    const patch = old.text === now.text ? "" : createTwoFilesPatch(from, to, `${old.text}\n`, `${now.text}\n`);
    const paths = Object.keys({ ...old.documents, ...now.documents });
    const documents = paths.filter((path) => old.documents[path] !== now.documents[path]);
    return { from, to, patch: patch.replace(/^=+\n/, ""), documents };
  }

  private async find(name: string, wanted: string): Promise<PromptRelease> {
    const version = wanted === RELEASE_ALIAS ? (await this.store.promoted(name)).at(-1) : wanted;
    const release = version && (await this.store.find(name, version));
    if (!release) {
      const versions = await this.versionsOf(name);
      const advice = versions.length
        ? `Its releases are: ${versions.join(", ")}.`
        : `Run \`tunesmith prompts release ${name} v1\`, or use ${name}@${DEV_VERSION}.`;
      throw new TunesmithError("not_found", `There is no ${name}@${version ?? wanted}. ${advice}`);
    }
    const ref = promptRef({ name, version });
    if (promptRef(release) === ref && release.variants.every(({ text, hash }) => textHash(text) === hash))
      return release;
    throw new TunesmithError(
      "invalid_config",
      `${ref} was edited after its release. Restore its file, and release the change as a new version.`,
    );
  }

  private async listing(name: string): Promise<PromptListing> {
    const errors = new Set<string>();
    const recordError = (error: unknown): never[] => {
      if (!(error instanceof TunesmithError)) throw error;
      errors.add(error.message);
      return [];
    };
    const found = (await this.versionsOf(name)).map((version) => this.find(name, version).catch(recordError));
    const releases = (await Promise.all(found)).flat().sort((a, b) => a.created_at.localeCompare(b.created_at));
    const release = (await this.store.promoted(name).catch(recordError)).at(-1) ?? null;
    const working = await this.build(name).catch(recordError);
    const released = releases.find(({ version }) => version === release)?.variants ?? [];
    return {
      name,
      variants: working.map((each) => each.name),
      release,
      versions: releases.map(({ version, created_at, note }) => ({ version, created_at, note })),
      unreleased: working.length > 0 && fingerprint(working) !== fingerprint(released),
      error: [...errors].join("\n") || null,
    };
  }

  private async versionsOf(name: string): Promise<string[]> {
    return (await this.store.list()).flatMap((release) => (release.name === name ? release.version : []));
  }

  private async families(): Promise<string[]> {
    const released = (await this.store.list()).map(({ name }) => name);
    return [...new Set([...(await this.working.names()).map(familyOf), ...released])].sort();
  }

  private async requireKnown(name: string): Promise<void> {
    const known = await this.families();
    if (known.includes(name)) return;
    const advice = didYouMean(name, known) || ` Add prompts/${name}.md to the project.`;
    throw new TunesmithError("not_found", `There is no prompt "${name}".${advice}`);
  }
}

function fingerprint(variants: readonly BuiltPrompt[]): string {
  return variants.map(({ name, hash }) => `${name} ${hash}`).join();
}
