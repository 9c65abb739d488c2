import { z } from "zod";

const folderSchema = z.strictObject({
  type: z.literal("folder").default("folder"),
  path: z.string().min(1).optional().describe("A mount that every node shares. By default, in the data folder"),
});

export const artifactSettingsSchema = folderSchema.prefault({});
