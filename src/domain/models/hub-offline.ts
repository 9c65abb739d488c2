import { TunesmithError } from "../errors.ts";

/** The Hub is out of reach by the user's own choice, so nothing has failed, and trying again cannot help. */
export class HubOffline extends TunesmithError {
  constructor(message: string) {
    super("hub_unreachable", message);
  }
}
