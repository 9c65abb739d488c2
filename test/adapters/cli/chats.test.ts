import { expect, it } from "vitest";
import { serveScripted } from "../../support/scripted-model.ts";
import { project } from "./run-cli.ts";

it("lists and shows stored chats, makes a dataset of those that match, and deletes them", async () => {
  const { api, openai } = await serveScripted(({ generation }) =>
    generation.max_tokens ? { text: "bil", finishReason: "length" } : "billing",
  );
  const ask = (app, fields) =>
    openai.responses.create({ model: "far:big", input: "Charged twice", store: true, metadata: { app }, ...fields });
  const [first] = [await ask("a=b"), await ask("a=b", { max_output_tokens: 1 }), await ask("other")];
  const cli = project();
  const run = (...args) => cli.run("chats", ...args, "--server", api.url);

  const listed = await run("list", "--metadata", "app=a=b", "--limit", "1");
  expect(listed.stdout).toMatch(/REPLY\nresp_.* far:big +length +Charged twice +bil\n$/);
  expect(listed.stderr).toContain("raise --limit");
  expect((await run("show", first.id)).stdout).toContain("app=a=b\n--- user\nCharged twice\n--- reply (stop)\nbilling");
  expect(await run("to-dataset", "traffic", "--metadata", "app=a=b")).toMatchObject({
    stdout: expect.stringMatching(/^Added traffic@\w+: 1 row/),
    stderr: expect.stringContaining("Left out 1 reply cut off"),
  });

  for (const unclear of [[], [first.id, "--all"]]) expect((await run("delete", ...unclear)).code).toBe(2);
  expect((await run("delete", first.id)).code).toBe(0);
  expect((await run("delete", "--all")).stdout).toBe("Deleted 2 stored chats\n");
});
