/** Starts Ollama, creates a model from ./Modelfile, and prints its replies to the requests in a JSON file. */
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const [ollama, requestsFile] = process.argv.slice(2);
const url = "http://127.0.0.1:11434";
const server = spawn(ollama, ["serve"], { stdio: "ignore" });
try {
  while (!(await fetch(url).catch(() => undefined))?.ok) {
    if (server.exitCode !== null) throw new Error("Ollama stopped before it was ready.");
    await sleep(100);
  }
  execFileSync(ollama, ["create", "exported"], { stdio: "pipe" });
  const replies = [];
  for (const { options, ...request } of JSON.parse(readFileSync(requestsFile, "utf8"))) {
    const body = { model: "exported", stream: false, options: { num_thread: 1, ...options }, ...request };
    const response = await fetch(`${url}/api/chat`, { method: "POST", body: JSON.stringify(body) });
    if (!response.ok) throw new Error(`Ollama refused a chat: ${await response.text()}`);
    replies.push(await response.json());
  }
  console.log(JSON.stringify(replies));
} finally {
  if (server.kill()) await once(server, "close");
}
