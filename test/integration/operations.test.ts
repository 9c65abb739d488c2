import { expect, onTestFinished, test, vi } from "vitest";
import { diskTrials } from "../support/full-disk.ts";
import { PETS_CSV } from "../support/pets.ts";
import { scratchFolder } from "../support/scratch-folder.ts";
import { serve } from "../support/service.ts";
import { postgresServer, query } from "./support/postgres-server.ts";
import { freshDatabase } from "./support/servers.ts";

async function serveOn(database: string, options = {}) {
  const { overrides, specs, upload } = await diskTrials({ epochs: 1, rows: 6, replyChars: 10 });
  vi.stubEnv("DATABASE_URL", database);
  onTestFinished(() => void vi.unstubAllEnvs());
  const storage = ["database={type: postgres, wait_seconds: 0}", `artifacts={type: folder, path: ${scratchFolder()}}`];
  const api = await serve({ overrides: [...overrides, ...storage], ...options });
  await upload(api);
  return { ...api, spec: specs.eval };
}

test("PostgreSQL's disk_full fails a run, even one whose failure cannot be stored at first", async () => {
  const database = await freshDatabase();
  const api = await serveOn(database);
  // A sequence counts through rollbacks: the first two attempts to store the failure are refused too.
  await query(
    database,
    `create sequence refusals;
     create function refuse() returns trigger language plpgsql as $$ begin raise disk_full; end $$;
     create trigger no_room before insert on run_samples execute function refuse();
     create trigger no_room before insert on dataset_rows execute function refuse();
     create trigger no_room before update on runs for each row
       when (case when new.status = 'failed' then nextval('refusals') <= 2 end) execute function refuse()`,
  );
  expect(await api.upload("more", PETS_CSV)).toMatchObject({ status: 507, body: { code: "disk_full" } });
  const { id, error } = await api.run(api.spec);
  expect(error).toEqual({ code: "disk_full", message: expect.stringMatching(/PostgreSQL.*Free some space/) });

  await query(database, "drop function refuse cascade");
  await api.post(`/v1/runs/${id}/resume`);
  expect((await api.finished(id)).result.counts).toMatchObject({ scored: 6, failed: 0 });
});

test("while PostgreSQL is down a node is not ready, and its event streams wait", async () => {
  const server = await postgresServer();
  onTestFinished(server.stop);
  const api = await serveOn(server.url, { worker: false });
  const { id } = (await api.post("/v1/runs", api.spec)).body;
  const stream = api.events(id);
  expect((await stream.next()).value.data.status).toBe("queued");

  await server.restart(async () => {
    expect(await api.get("/readyz")).toMatchObject({ status: 503, faults: [{ where: "database" }] });
    const metrics = await (await fetch(`${api.url}/metrics`)).text();
    expect(metrics).toMatch(/^tunesmith_database_up 0$.*^tunesmith_event_streams 1$/ms);
  });
  expect((await api.call("/readyz")).status).toBe(200);
  await api.post(`/v1/runs/${id}/cancel`);
  expect((await stream.next()).value.data.status).toBe("cancelled");
});
