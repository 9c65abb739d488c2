import { hubSettings } from "../../adapters/hub/hub-settings.ts";
import { HubUpload, type HubUploadTarget } from "../../adapters/hub/hub-upload.ts";
import type { Config } from "../config/config.ts";

/** An upload runs in the command's process, with its user's token. No request can make a server push with its own. */
export function openHubUpload(target: HubUploadTarget, { env }: Config): Promise<HubUpload> {
  return HubUpload.to(target, hubSettings(env));
}
