import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { fakeProvider } from "../../support/chat-providers.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { serve } from "../../support/service.ts";
import { fakeTerminal, runCli } from "./run-cli.ts";

async function run(...args: string[]) {
  const { terminal, written } = fakeTerminal();
  return { code: await runCli(args, terminal), ...written };
}

test("a file that is there is kept, and a path that cannot be a folder is refused", async () => {
  const folder = scratchFolder();
  writeFileSync(join(folder, ".gitignore"), "mine");
  const first = await run("init", folder, "--json");
  expect(JSON.parse(first.stdout)).toMatchObject({
    written: expect.arrayContaining([".env.example"]),
    kept: [".gitignore"],
  });
  expect(first.stderr).toContain("lists .env");
  expect(readFileSync(join(folder, ".gitignore"), "utf8")).toBe("mine");
  expect(JSON.parse((await run("init", folder, "--json")).stdout).written).toEqual([]);
  expect(await run("init", join(folder, "README.md"))).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("Cannot write"),
  });
});

test("the project's README runs through, with the one line that names a hosted teacher and judge", async () => {
  let questions = 0;
  const hosted = await fakeProvider("openai", ({ messages: [first] }) => {
    if (first.role === "system") return "Wick.";
    return first.content.includes("<reply>") ? "<grade>No</grade>" : `Why ${questions++}?`;
  });
  const folder = join(scratchFolder(), "wick");
  await run("init", folder);
  const before = process.cwd();
  process.chdir(folder);
  onTestFinished(() => process.chdir(before));
  const edit = (file: string, change: (text: string) => string) =>
    writeFileSync(file, change(readFileSync(file, "utf8")));
  edit("tunesmith.yaml", (text) =>
    text
      .replace(/&large .*/, "&large { provider: router, model: some/model }")
      .replace(/https:[^"]*/, hosted.settings.base_url)
      .replace("HuggingFaceTB/SmolLM2-135M-Instruct", "builtin/tiny"),
  );
  writeFileSync(".env", "OPENROUTER_API_KEY=key");
  edit("training/sft.yaml", (text) => `${text}max_steps: 2\n`);
  edit("leaderboard.yaml", (text) => `${text}limit: 1\n`);
  await serve({ dataDir: ".tunesmith" });

  const commands = readFileSync("README.md", "utf8").match(/(?<=^tunesmith ).*/gm);
  expect(commands).toHaveLength(8);
  for (const command of commands)
    expect(await run(...command.match(/(?<=").*(?=")|[^\s"]+/g))).toMatchObject({ code: 0 });

  mkdirSync("notes");
  process.chdir("notes");
  const json = async (...args: string[]) => JSON.parse((await run(...args, "--json")).stdout);
  const rows = await json("data", "sample", "mix", "-n", "100");
  expect(rows.map(({ values }) => values.messages.map(({ role }) => role))).toEqual(
    Array(40).fill(["user", "assistant"]),
  );
  expect(hosted.requests.some(({ messages }) => messages[0].content.includes("Your name is Wick"))).toBe(true);
  const { cells } = await json("leaderboard", "show", "b001");
  const judged = cells.filter((cell) => cell.eval === "identity").map(({ result }) => result.scores.in_character);
  expect(judged).toMatchObject(Array(4).fill({ mean: 0, n: 1 }));

  edit("../evals/identity.yaml", (text) => text.replace("model: judge", "model: builtin/tiny"));
  const local = await json("eval", "identity", "--model", "e001-final", "limit=1");
  expect(local.result.scores.in_character).toMatchObject({ n: 1 });
  expect(local.result.scores.in_character.mean).toBeGreaterThan(0);
});
