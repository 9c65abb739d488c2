import { expect, test, vi } from "vitest";
import { flakyProvider } from "../support/flaky-provider.ts";
import { PETS_CSV, PETS_EVAL, PETS_SFT } from "../support/pets.ts";
import { scratchFolder } from "../support/scratch-folder.ts";
import { serve } from "../support/service.ts";
import { query } from "./support/postgres-server.ts";
import { freshDatabase } from "./support/servers.ts";

async function team(overrides: string[] = []) {
  const url = await freshDatabase();
  vi.stubEnv("DATABASE_URL", url);
  const shared = ["database.type=postgres", "artifacts.type=folder", `artifacts.path=${scratchFolder()}`, ...overrides];
  return { url, node: (options = {}) => serve({ overrides: shared, ...options }) };
}

test("one node trains, and another evaluates and compares", async () => {
  const { node } = await team();
  const first = await node();
  await first.upload("pets", PETS_CSV);
  const trained = await first.run({ ...PETS_SFT, epochs: 20 });
  await first.close();

  const second = await node();
  const [before, after] = [
    await second.run(PETS_EVAL),
    await second.run({ ...PETS_EVAL, model: trained.result.model }),
  ];
  const { scores } = await second.get(`/v1/comparisons?baseline=${before.id}&candidate=${after.id}`);
  expect(scores.exact.delta).toBeGreaterThan(0.7);
});

test("collections are refused without a store that the nodes share", async () => {
  const api = await (await team()).node();
  expect((await api.get("/v1/collections")).data).toEqual([]);
  expect(await api.get("/v1/collections/notes")).toMatchObject({
    status: 422,
    detail: expect.stringMatching(/chroma/),
  });
});

const WORDS = ["one", "two", "three", "four"];
const STEP = { type: "generate", model: "echo", prompt: "{{ word }}", as: "said" };

test.each([
  [{ kind: "eval", model: "echo", dataset: "words", columns: { input: "word", target: "word" } }, { scored: 4 }],
  [{ kind: "pipeline", source: { dataset: "words" }, steps: [STEP], output: "said" }, { written: 4 }],
])("a write that is cut off in the middle of a call spoils no row: $kind", async (spec, counts) => {
  const provider = await flakyProvider(() => 200);
  const { url, node } = await team([
    `providers.mock={type: openai, base_url: "${provider.url}"}`,
    "models.echo={provider: mock, model: echo}",
  ]);
  const api = await node();
  await api.upload("words", `word\n${WORDS.join("\n")}\n`);
  // A sequence is not rolled back, so only the first reply to be kept loses its connection.
  await query(
    url,
    `create sequence writes;
     create function cut() returns trigger language plpgsql as $$ begin
       if nextval('writes') = 1 then perform pg_terminate_backend(pg_backend_pid()); end if; return new;
     end $$;
     create trigger cut before insert on cached_replies for each row execute function cut()`,
  );
  const run = await api.run(spec);
  expect(run).toMatchObject({ status: "succeeded", result: { counts: { ...counts, failed: 0 } } });
  expect(await query(url, "select last_value > 1 as was_cut from writes")).toEqual([{ was_cut: true }]);
});
