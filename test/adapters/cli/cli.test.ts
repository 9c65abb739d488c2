import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { describe, expect, it, onTestFinished } from "vitest";
import { project } from "./run-cli.ts";

const COMMON = "dataset: pets.csv\ncolumns: {input: pet, target: says}\n";
const FILES = {
  "pets.csv": "pet,says\ncat,meow\ndog,woof\n",
  "train.yaml": `${COMMON}base_model: builtin/tiny\nbatch_size: 2\n`,
  "eval.yaml": `${COMMON}scorers: [exact]\ngeneration: {max_tokens: 8, temperature: 0}\n`,
};

describe("usage", () => {
  it("prints help for a command", async () => {
    const { code, stdout } = await project().run("train", "run", "--help");
    expect(code).toBe(0);
    expect(stdout).toMatch(/train run .*<config> \[overrides\.\.\.\][\s\S]*--json/);
  });

  it.each([
    [["trian"], /Did you mean train/],
    [["eval", "run", "gsm8k"], /gsm8k names no model.*--model/],
    [["serve", "--port", "http"], /0 to 65535/],
    [["train", "run", "absent.yaml"], /absent.yaml: there is no such file/],
    [["data", "list", "--server", "gpu-box"], /is not a URL/],
    [["train", "show", "e404"], /e404/],
  ])("exits with 2 for %j", async (args, message) => {
    expect(await project().run(...args)).toMatchObject({ code: 2, stdout: "", stderr: expect.stringMatching(message) });
  });
});

describe("data", () => {
  it("adds a file under its own name or a given one, and lists both", async () => {
    const { path, run, json } = project({ "My pets (2).csv": FILES["pets.csv"] });
    expect(await json("data", "add", path("My pets (2).csv"))).toMatchObject({ name: "My-pets-2", rows: 2 });
    await run("data", "add", path("My pets (2).csv"), "--name", "other");
    const { stdout } = await run("data", "list");
    expect(stdout).toMatch(/^My-pets-2 +\w+ +2 +pet, says$/m);
    expect(stdout).toMatch(/^other /m);
  });

  it("names the file and the line of a fault, even early in a long upload", async () => {
    const { path, run, json } = project({ "bad.jsonl": `{"a":1}\n{"a"\n${'{"a":1}\n'.repeat(2e6)}` });
    const { code, stdout, stderr } = await run("data", "add", path("bad.jsonl"), "--json");
    expect(stderr).toMatch(/bad.jsonl: Line 2: not valid JSON/);
    expect(JSON.parse(stdout).error).toMatchObject({ code: "invalid_data", faults: [{ where: "line 2" }] });
    expect(code).toBe(2);
    expect(await json("data", "list")).toEqual([]);
  });
});

describe("runs", () => {
  it("scores the model that the spec names, unless another is given", async () => {
    const spec = "{model: builtin/tiny, dataset: pets.csv, columns: {input: pet, target: says}, limit: 1}";
    const { path, run, json } = project({ ...FILES, "own.yaml": spec });
    const args = ["eval", "run", path("own.yaml"), "generation.max_tokens=1"];
    expect(await json(...args)).toMatchObject({ status: "succeeded", spec: { model: "builtin/tiny" } });
    expect((await run(...args, "--model", "absent")).stderr).toContain('no model "absent"');
  });

  it("trains on a file beside the spec, with overrides, and scores the checkpoint", async () => {
    const { path, run, json } = project(FILES);
    const trained = await json("train", "run", path("train.yaml"), "epochs=60", "learning_rate=0.01");
    expect(trained).toMatchObject({ spec: { dataset: expect.stringMatching(/^pets@/) }, result: { steps: 60 } });

    const scored = await run("eval", "run", path("eval.yaml"), trained.result.model);
    expect(scored).toMatchObject({ code: 0, stdout: expect.stringMatching(/^exact +100.0% \(95% CI .* n = 2\)/) });
    expect((await json("train", "list")).map(({ id }) => id)).toEqual(["e001"]);
    expect((await run("train", "show", "e001")).stdout).toMatch(
      /e001 +succeeded[\s\S]*e001-final +60[\s\S]*epochs: 60/,
    );
  });

  it.each([
    ["epoch=2", /"?epochs/],
    ["columns.input=pets", /Did you mean "pet"/],
    ["dataset=./absent.csv", /absent.csv: there is no such file/],
    ["kind=eval", /this command runs sft/],
  ])("refuses %s before any run starts", async (override, message) => {
    const { path, run, json } = project(FILES);
    expect(await run("train", "run", path("train.yaml"), override)).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(message),
    });
    expect(await json("train", "list")).toEqual([]);
  });

  it("cancels on Ctrl-C, resumes, and cancels from another command", async () => {
    const { path, start, run, json } = project(FILES);
    const training = start("train", "run", path("train.yaml"), "epochs=100000");
    await training.shows(/^training/m);
    training.pressCtrlC();
    expect(await training.finished).toMatchObject({ code: 130, stderr: expect.stringMatching(/train resume e001/) });
    expect(await json("train", "show", "e001")).toMatchObject({ status: "cancelled" });

    const resumed = start("train", "resume", "e001");
    await resumed.shows(/^training/m);
    expect((await run("train", "cancel", "e001")).code).toBe(0);
    expect((await resumed.finished).code).toBe(130);
  });
});

it("sends the key that its server reads from .env", async () => {
  const { path, json } = project({ "tunesmith.yaml": "", ".env": "TUNESMITH_API_KEY=secret" });
  expect(await json("data", "list", "--config", path("tunesmith.yaml"))).toEqual([]);
});

it("runs as a process, which SIGINT cancels", async () => {
  const { path } = project(FILES);
  const args = ["train", "run", path("train.yaml"), "epochs=100000", "--json", "--data-dir", path("data")];
  const child = spawn(process.execPath, ["--import", "tsx", "src/main.ts", ...args]);
  onTestFinished(() => void child.kill("SIGKILL"));
  child.stderr.on("data", (chunk) => /^training/m.test(chunk) && !child.killed && child.kill("SIGINT"));
  const [stdout, [code]] = await Promise.all([text(child.stdout), once(child, "close")]);
  expect(code).toBe(130);
  expect(JSON.parse(stdout)).toMatchObject({ id: "e001", status: "cancelled" });
});

it("uses the server that holds the folder, or the one named, until it stops", async () => {
  const [home, elsewhere] = [project(FILES), project()];
  const server = home.start("serve", "--port", "0", "log.level=silent");
  const [, url] = await server.shows(/Listening on (\S+)/);

  expect((await home.run("data", "add", home.path("pets.csv"))).code).toBe(0);
  expect(await elsewhere.json("data", "list", "--server", url)).toMatchObject([{ name: "pets" }]);
  expect(await elsewhere.json("data", "list")).toEqual([]);

  server.pressCtrlC();
  expect((await server.finished).code).toBe(0);
  expect(await elsewhere.run("data", "list", "--server", url)).toMatchObject({
    code: 3,
    stderr: expect.stringMatching(/Cannot reach/),
  });
});

it("says so when Ctrl-C cannot reach the server to cancel the run", async () => {
  const run = { id: "e001", kind: "sft", status: "queued" };
  const server = createServer((request, response) => {
    if (request.url.endsWith("/events")) command.pressCtrlC();
    else if (request.url.endsWith("/cancel")) response.destroy();
    else response.end(JSON.stringify(run));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const command = project().start("train", "resume", "e001", "--server", `http://127.0.0.1:${server.address().port}`);
  const { code, stderr } = await command.finished;
  expect(code).toBe(130);
  expect(stderr).toMatch(/e001 could not be cancelled, and may carry on\. Cannot reach the server/);
});

it("names a no-break space that spoils a spec", async () => {
  const { run, path } = project({ "pasted.yaml": "kind:\u00a0pipeline\noutput: questions\n" });
  const { code, stderr } = await run("pipeline", "run", path("pasted.yaml"));
  expect(code).toBe(2);
  expect(stderr).toMatch(/line 1[\s\S]*no-break space/);
});
