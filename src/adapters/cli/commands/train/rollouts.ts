import type { Command } from "commander";
import { type Message, textOf } from "../../../../domain/chat/message.ts";
import { collect } from "../../../../domain/page.ts";
import type { RolloutSample } from "../../../../domain/training/rl/rollout-sample.ts";
import type { Context } from "../../context.ts";
import { table } from "../../table.ts";

export function addRolloutsCommand(train: Command, context: Context): void {
  train
    .command("rollouts")
    .description("show what the model wrote in one step of a grpo or distill run, and what it earned")
    .argument("<id>")
    .argument("[step]", "from 0; by default the latest")
    .option("--full", "print every chat whole")
    .action((id: string, chosen: string | undefined, { full = false }) =>
      context.connect(async ({ client, output }) => {
        const { stage, done } = (await client.run(id)).progress;
        const step = chosen ?? (stage === "training" ? Math.max(0, done - 1) : 0);
        const rollouts = await collect(client.rollouts(id, step));
        const groups = [...new Set(rollouts.map(({ group }) => group))].map((nth) =>
          rollouts.filter(({ group }) => group === nth),
        );
        const sections = full ? rollouts.map(formatChat) : groups.map(formatGroup);
        output.result(rollouts, sections.join("\n\n") || `${id} has no rollouts at step ${step}.`);
      }),
    );
}

function formatGroup(group: readonly RolloutSample[]): string {
  const [{ step, row_id, messages, target }] = group as [RolloutSample];
  const prompt = (messages as Message[]).find(({ role }) => role === "user");
  const rows = group.map(({ reward, advantage, tokens, truncated, output, error }) => [
    reward?.toFixed(3),
    advantage?.toFixed(3),
    truncated ? `${tokens} (cut)` : tokens,
    error ?? output,
  ]);
  const heading = [`step ${step}, row ${row_id}:`, prompt && textOf(prompt), target === null ? "" : `-> ${target}`];
  return `${table([heading])}\n${table([["REWARD", "ADVANTAGE", "TOKENS", "REPLY"], ...rows])}`;
}

function formatChat({ step, row_id, reward, rewards, error, messages }: RolloutSample): string {
  const lines = (messages as Message[]).map((message) => {
    const calls = message.tool_calls?.map((call) => `${call.function.name}(${call.function.arguments})`) ?? [];
    return [`${message.role}:`, textOf(message), ...calls].filter(Boolean).join(" ");
  });
  const earned = reward === null ? (error ?? "no reward") : `reward ${reward} ${JSON.stringify(rewards)}`;
  return [`step ${step}, row ${row_id}: ${earned}`, ...lines].join("\n");
}
