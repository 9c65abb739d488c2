import { afterEach, describe, expect, it, vi } from "vitest";
import { messagesFor, streamReply } from "../../../src/adapters/web/views/playground/conversation.ts";

const frames = (...chunks) => chunks.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join("");
const delta = (delta, finish_reason = null) => ({ choices: [{ delta, finish_reason }] });

async function finalReply(response, signal = new AbortController().signal) {
  vi.stubGlobal("sessionStorage", { getItem: () => null });
  vi.stubGlobal("location", { origin: "http://127.0.0.1" });
  vi.stubGlobal("fetch", async () => response);
  const replies = [];
  await streamReply({ model: "m", messages: [] }, signal, (reply) => replies.push(reply));
  return replies.at(-1);
}

afterEach(() => vi.unstubAllGlobals());

describe("the playground", () => {
  it("gives each side its own history, without the turns that it failed", () => {
    const turns = [
      { prompt: "1", replies: { a: { text: "a1" }, b: { text: "b", error: "down" } } },
      { prompt: "2", replies: { a: { text: "" }, b: { text: "b2", reasoning: "hm" } } },
    ];
    expect(messagesFor("a", "", turns, "3").map(({ content }) => content)).toEqual(["1", "a1", "3"]);
    expect(messagesFor("a", null, [], "3")[0]).toEqual({ role: "system", content: "" });
    expect(messagesFor("b", "Be brief", turns, "3").map(({ content }) => content)).toEqual([
      "Be brief",
      "2",
      "b2",
      "3",
    ]);
  });

  it("keeps reasoning apart from the text", async () => {
    const usage = { choices: [], usage: { completion_tokens: 3 } };
    const body = frames(
      delta({ reasoning_content: "hm" }),
      delta({ content: "H" }),
      delta({ content: "i" }, "length"),
      usage,
    );
    const reply = await finalReply(new Response(`${body}data: [DONE]\n\n`));
    expect(reply).toEqual({ model: "m", text: "Hi", reasoning: "hm", ending: "length", tokens: 3 });
  });

  it("tells a refusal, a failure midway, a broken stream and a stop apart", async () => {
    const [start, error] = [delta({ content: "Hi" }), { error: { code: "provider_failed", message: "No." } }];
    expect(await finalReply(Response.json(error, { status: 404 }))).toMatchObject({ text: "", error: "No." });
    expect(await finalReply(new Response(frames(start, error)))).toMatchObject({ text: "Hi", error: "No." });
    expect((await finalReply(new Response(frames(start)))).error).toMatch(/stopped before the reply was complete/);
    expect(await finalReply(new Response(""), AbortSignal.abort())).toMatchObject({ ending: "stopped" });
  });
});
