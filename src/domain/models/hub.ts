import { z } from "zod";
import { TunesmithError } from "../errors.ts";

/** Hub ids, revisions and folders become paths in the cache, so no segment may start with a dot. */
export const REPO_ID = /^\w[\w.-]*(\/\w[\w.-]*)?$/;

export const REPO_PATH = /^\w[\w.+-]*(\/\w[\w.+-]*)*$/;

const hubFolderSchema = z.strictObject({
  hub: z.string().regex(REPO_ID, "expected a Hub id, as owner/name."),
  path: z.string().regex(REPO_PATH, "expected a folder of the repository, as a/b.").optional(),
  revision: z.string().regex(REPO_PATH, "expected a branch, tag or commit.").default("main"),
});
export type HubFolderSettings = z.infer<typeof hubFolderSchema>;

export const folderSettingsSchema = z.union([z.string().min(1), hubFolderSchema]);

/** The user has turned Hub access off. Nothing has failed, and a retry cannot help. */
export class HubOfflineError extends TunesmithError {
  constructor(message: string) {
    super("hub_unreachable", message);
  }
}
