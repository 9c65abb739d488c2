import type { Command } from "commander";
import type { BuiltPrompt, PromptDiff, PromptListing, PromptRelease } from "../../../domain/models/prompts.ts";
import type { CliContext } from "../context.ts";
import { table } from "../table.ts";

const NO_PROMPTS = "No prompts yet. Write a template, such as prompts/persona.md.";

export function addPromptCommands(program: Command, context: CliContext): void {
  const prompts = program.command("prompts").description("build, release and compare system prompts");

  prompts
    .command("build [name]")
    .description("check that the templates in prompts/ build, and show what each includes")
    .action((name?: string) =>
      context.connect(async ({ client, output }) => {
        output.list(await client.buildPrompts(name), (built) => builtTable(built, "dev"), NO_PROMPTS);
      }),
    );

  prompts
    .command("show <ref>")
    .description("print the text of NAME@VERSION, or of the working version of NAME")
    .action((ref: string) =>
      context.connect(async ({ client, output }) => {
        const prompt = await client.prompt(withVersion(ref, "dev"));
        output.result(prompt, prompt.text);
      }),
    );

  prompts
    .command("release <name> <version>")
    .description("freeze the working version, and move NAME@release to it")
    .option("--note <text>", "what changed")
    .option("--no-promote", "leave NAME@release where it is")
    .action((name: string, version: string, options: { note?: string; promote: boolean }) =>
      context.connect(async ({ client, output }) => {
        const release = await client.releasePrompt(name, { version, ...options });
        output.result(
          release,
          builtTable(release.variants, version) + (options.promote ? `\n\n${formatPromotion(release)}` : ""),
        );
      }),
    );

  prompts
    .command("list")
    .description("list the prompts and their releases")
    .action(() =>
      context.connect(async ({ client, output }) => {
        const listings = await client.prompts();
        output.list(listings, listingTable, NO_PROMPTS);
        for (const { error } of listings) if (error !== null) output.warn(error);
      }),
    );

  prompts
    .command("diff <from> [to]")
    .description("compare two of NAME@VERSION; with one NAME, its release and its working version")
    .action((from: string, to?: string) =>
      context.connect(async ({ client, output }) => {
        const target = to ?? from.replace(/@.*/, "");
        const diff = await client.diffPrompts(withVersion(from, to ? "dev" : "release"), withVersion(target, "dev"));
        output.result(diff, diffText(diff));
      }),
    );

  prompts
    .command("promote <name> <version>")
    .description("move NAME@release to a release")
    .action((name: string, version: string) =>
      context.connect(async ({ client, output }) => {
        const release = await client.promotePrompt(name, version);
        output.result(release, formatPromotion(release));
      }),
    );

  prompts
    .command("rollback <name>")
    .description("move NAME@release back to where it was before")
    .action((name: string) =>
      context.connect(async ({ client, output }) => {
        const release = await client.rollBackPrompt(name);
        output.result(release, formatPromotion(release));
      }),
    );
}

function withVersion(ref: string, fallback: string): string {
  return ref.includes("@") ? ref : `${ref}@${fallback}`;
}

function formatPromotion({ name, version }: PromptRelease): string {
  return `${name}@release is now ${version}.`;
}

function builtTable(prompts: readonly BuiltPrompt[], version: string): string {
  const rows = prompts.map(({ name, hash, text, documents }) => [
    `${name}@${version}`,
    hash,
    text.length,
    Object.keys(documents).join(", "),
  ]);
  return table([["PROMPT", "HASH", "CHARACTERS", "DOCUMENTS"], ...rows]);
}

function listingTable(listings: readonly PromptListing[]): string {
  const rows = listings.flatMap(({ name, variants, release, versions, unreleased }) => [
    ...versions.map(({ version, created_at, note = "" }) => [
      `${name}@${version}`,
      version === release ? "release" : "",
      created_at.slice(0, 10),
      note,
    ]),
    ...(variants.length > 0 ? [[`${name}@dev`, unreleased ? "unreleased" : "same as release", "", ""]] : []),
  ]);
  return table([["PROMPT", "STATE", "DATE", "NOTE"], ...rows]);
}

function diffText({ from, to, patch, documents }: PromptDiff): string {
  const text = patch.trimEnd() || `${from} and ${to} have the same text.`;
  return documents.length > 0 ? `${text}\n\nDocuments that differ: ${documents.join(", ")}` : text;
}
