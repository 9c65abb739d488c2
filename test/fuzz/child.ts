/** Runs one target's long campaign. It names each case before it starts, so that a hang or an abort has a culprit. */

import { writeSync } from "node:fs";
import { faultOf, inputOf } from "./campaign.ts";
import { TARGETS } from "./targets.ts";

const target = TARGETS[process.argv[2]];
const campaign = JSON.parse(process.argv[3]);
for (let index = 0; index < campaign.cases; index++) {
  writeSync(1, `${index}\n`);
  const fault = await faultOf(target, inputOf(target, campaign, index));
  if (fault) {
    writeSync(2, fault);
    process.exit(1);
  }
}
