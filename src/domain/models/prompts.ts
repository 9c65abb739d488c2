import { z } from "zod";

/** The version that is built from the project's files each time it is used. */
export const DEV_VERSION = "dev";
/** The version alias that points to the release in use. */
export const RELEASE_ALIAS = "release";

// Names and versions are lower case, because they appear in file names and some file systems ignore case.
const NAME = "[a-z0-9][a-z0-9_-]{0,63}";
const VERSION = "[a-z0-9][a-z0-9._-]{0,63}";

export const promptNameSchema = z
  .string()
  .regex(new RegExp(`^${NAME}$`), "name a prompt with up to 64 lower-case letters, digits, - and _.");

export const promptVersionSchema = z
  .string()
  .regex(new RegExp(`^${VERSION}$`), "name a version with up to 64 lower-case letters, digits, dots, - and _.");

export const promptRefSchema = z
  .string()
  .regex(
    new RegExp(`^${NAME}(\\.${NAME})?@${VERSION}$`),
    "expected NAME@VERSION or NAME.VARIANT@VERSION, such as persona@release, persona@dev or persona.short@v1.",
  );

const builtPromptSchema = z.object({
  name: z.string().describe("The prompt's name with any variant, such as persona or persona.short"),
  hash: z.string().describe("The hash of the text"),
  template: z.string().describe("The template's path in the project"),
  documents: z.record(z.string(), z.string()).describe("The hash of each document that the prompt includes, by path"),
  text: z.string(),
});
export type BuiltPrompt = z.infer<typeof builtPromptSchema>;

/** A resolved prompt reference. Its version is `dev` or a specific release, and never the `release` alias. */
export const pinnedPromptSchema = builtPromptSchema.extend({ version: z.string() });
export type PinnedPrompt = z.infer<typeof pinnedPromptSchema>;

export const releaseSchema = z.object({
  name: z.string(),
  version: z.string(),
  created_at: z.iso.datetime(),
  note: z.string().optional(),
  variants: z.array(builtPromptSchema),
});
export type PromptRelease = z.infer<typeof releaseSchema>;

export const releaseRequestSchema = z.strictObject({
  version: promptVersionSchema.refine(
    (version) => version !== DEV_VERSION && version !== RELEASE_ALIAS,
    `"${DEV_VERSION}" and "${RELEASE_ALIAS}" have meanings of their own. Choose another name, such as v1.`,
  ),
  note: z.string().min(1).optional(),
  promote: z.boolean().default(true).describe("Whether the `release` alias moves to this version"),
});
export type PromptReleaseRequest = z.input<typeof releaseRequestSchema>;

export const promptListingSchema = z.object({
  name: z.string(),
  variants: z.array(z.string()).describe("The variants of the working version"),
  release: z.string().nullable().describe("The version that the `release` alias points to"),
  versions: z.array(releaseSchema.pick({ version: true, created_at: true, note: true })).describe("Oldest first"),
  unreleased: z.boolean().describe("Whether the working version's text differs from the current release's"),
  error: z.string().nullable().describe("Why the working version or a release cannot be read"),
});
export type PromptListing = z.infer<typeof promptListingSchema>;

export const promptDiffSchema = z.object({
  from: z.string(),
  to: z.string(),
  patch: z.string().describe("A unified diff. Empty if the texts are the same"),
  documents: z.array(z.string()).describe("The documents that were added, removed or edited"),
});
export type PromptDiff = z.infer<typeof promptDiffSchema>;

/** The prompt that a variant belongs to: `persona` for `persona.short`. A prompt's variants are released together. */
export function familyOf(name: string): string {
  return name.replace(/\..*/, "");
}

export function promptRef({ name, version }: Pick<PinnedPrompt, "name" | "version">): string {
  return `${name}@${version}`;
}
