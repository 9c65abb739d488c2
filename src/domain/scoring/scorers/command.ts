import { z } from "zod";
import { didYouMean } from "../../text/nearest.ts";
import { specError } from "../../validation.ts";
import { defineScorer, PASS_OR_FAIL, scorerOptions } from "./scorer.ts";

export const command = defineScorer({
  options: scorerOptions("command", { command: z.string().min(1).describe("A name under `commands` in the config") }),
  needsTarget: () => false,
  scale: () => PASS_OR_FAIL,
  check({ command }, { where, commands }) {
    if (commands.includes(command)) return;
    const advice = didYouMean(command, commands) || " Declare it under `commands`, and give its name.";
    throw specError(`${where}.command`, `the config has no command "${command}".${advice}`);
  },
  create: (options, tools) => async (answer, signal) => {
    const score = await tools.command(options.command, answer, signal);
    if (score.value === null || (score.value >= 0 && score.value <= 1)) return score;
    return { value: null, reason: `The command "${options.command}" gave ${score.value}. Scores go from 0 to 1.` };
  },
});
