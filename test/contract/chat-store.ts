import { expect, test } from "vitest";
import { listAll } from "../../src/domain/page.ts";
import type { ChatStore } from "../../src/ports/chat-store.ts";

/** The chat that was served on day `day` of a month. */
const chatOf = (day, fields = {}) => ({
  id: `${day % 2 ? "resp_" : "chatcmpl-"}${day.toString(16).padStart(32, "0")}`,
  api: day % 2 ? "responses" : "chat_completions",
  model: "big",
  created_at: new Date(Date.UTC(2026, 2, day)).toISOString(),
  key_id: null,
  metadata: {},
  messages: [{ role: "user", content: `é\u0000😀\ud800 ${day}` }],
  tools: [],
  replies: [{ message: { role: "assistant", content: "Hi" }, finish_reason: "stop" }],
  response: { day },
  ...fields,
});

export function chatStoreContract(open: () => Promise<ChatStore>) {
  const days = async (store, query, order = "asc", page = { limit: 100 }) =>
    (await store.list(query, order, page)).data.map(({ response }) => response.day);

  test("chats come back unchanged, in the order of their ids, and a deleted chat is still a cursor", async () => {
    const store = await open();
    const chats = [9, 10, 11, 16].map((day) => chatOf(day));
    await store.add(chats.toReversed());
    expect(await store.list({}, "asc", { limit: 4 })).toEqual({ data: chats, next_cursor: null });
    const { data, next_cursor: cursor } = await store.list({}, "desc", { limit: 2 });
    expect([data, cursor]).toEqual([[chats[3], chats[2]], chats[2].id]);

    expect([await store.remove({ id: cursor }), await store.remove({ id: cursor })]).toEqual([1, 0]);
    expect(await days(store, {}, "desc", { limit: 9, cursor })).toEqual([10, 9]);
    expect(await days(store, {}, "asc", { limit: 9, cursor })).toEqual([16]);
    await expect(days(store, {}, "asc", { limit: 9, cursor: "2" })).rejects.toMatchObject({ code: "invalid_request" });
  });

  test("every condition must hold, and metadata matches only exactly", async () => {
    const store = await open();
    const odd = { "é\u0000%": '"\\\n\ud800' };
    await store.add([
      chatOf(1, { metadata: { app: "shop", team: "a" }, key_id: "k001" }),
      chatOf(2, { metadata: { team: "b", app: "shop" }, model: "small" }),
      chatOf(3, { metadata: { app: "Shop", myapp: "shop", note: '\n "app": "shop"' } }),
      chatOf(4, { metadata: { app: "shops", ...odd } }),
    ]);
    for (const [query, expected] of [
      [{ metadata: { app: "shop" } }, [1, 2]],
      [{ metadata: { app: "shop", team: "b" } }, [2]],
      [{ metadata: { app: "sho%" } }, []],
      [{ metadata: odd }, [4]],
      [{ metadata: { app: "shop" }, model: "big" }, [1]],
      [{ api: "responses" }, [1, 3]],
      [{ key_id: "k001" }, [1]],
      [{ since: "2026-03-02", before: "2026-03-04" }, [2, 3]],
      [{ since: "2026-03-03T01:00:00+01:00" }, [3, 4]],
    ]) {
      expect([query, await days(store, query)]).toEqual([query, expected]);
    }

    await store.setMetadata(chatOf(1).id, { app: "other" });
    expect(await store.remove({ metadata: { app: "shop" } })).toBe(1);
    expect(await days(store, {})).toEqual([1, 3, 4]);
    expect(await days(store, { metadata: { app: "other" } })).toEqual([1]);
  });

  test("large chats come in short pages, and no page or deletion misses a chat", async () => {
    const store = await open();
    const large = { instructions: "x".repeat(1_500_000) };
    await store.add(Array.from({ length: 1100 }, (_, day) => chatOf(day, day < 3 ? large : {})));
    expect(await days(store, {})).toEqual([0, 1]);
    expect(await listAll((page) => store.list({}, "asc", page))).toHaveLength(1100);
    expect([await store.remove({}), await days(store, {})]).toEqual([1100, []]);
  });
}
