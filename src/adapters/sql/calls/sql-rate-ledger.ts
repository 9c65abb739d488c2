import { chunks } from "../../../domain/collections.ts";
import type { RateLimitedCall, RateLimits } from "../../../domain/models/calls/rates.ts";
import { COUNTS_FOR_MS, callsThatFit } from "../../../domain/models/calls/rates.ts";
import type { RateAdmission, RateLedger } from "../../../ports/rate-ledger.ts";
import { databaseTime, STATEMENT_ROWS } from "../queries.ts";
import type { Database } from "../tables.ts";

/** How often a waiting call asks again. It has to poll, because another process can free capacity at any moment. */
const POLL_MS = 250;

export class SqlRateLedger implements RateLedger {
  constructor(private readonly db: Database) {}

  report(provider: string, rates: RateLimits, calls: readonly RateLimitedCall[]): Promise<RateAdmission> {
    return this.db.transaction().execute(async (tx) => {
      const first = await reservePositions(tx, provider, calls.length);
      const now = await databaseTime(tx);
      const note = async (noted: readonly (RateLimitedCall & { position: number })[]): Promise<void> => {
        for (const some of chunks(noted, STATEMENT_ROWS)) {
          await tx
            .insertInto("rated_calls")
            .values(some.map((call) => ({ ...call, provider, lapses_at: now + COUNTS_FOR_MS[call.stage] })))
            .onConflict((conflict) =>
              conflict.columns(["provider", "id"]).doUpdateSet((eb) => ({
                stage: eb.ref("excluded.stage"),
                tokens: eb.ref("excluded.tokens"),
                lapses_at: eb.ref("excluded.lapses_at"),
              })),
            )
            .execute();
        }
      };

      await note(calls.map(({ id, stage, tokens }, index) => ({ id, stage, tokens, position: first + index })));
      await tx.deleteFrom("rated_calls").where("provider", "=", provider).where("lapses_at", "<=", now).execute();
      const own = new Set(calls.filter(({ stage }) => stage === "waiting").map(({ id }) => id));
      const admitted =
        own.size === 0 ? [] : (await admissibleCalls(tx, provider, rates)).filter(({ id }) => own.has(id));
      await note(admitted.map((call) => ({ ...call, stage: "sent" })));
      return { admitted: admitted.map(({ id }) => id), retryMs: POLL_MS };
    });
  }
}

/** Reserves `count` queue positions and returns the first. The write also locks out other reports for the provider. */
async function reservePositions(tx: Database, provider: string, count: number): Promise<number> {
  const { places } = await tx
    .insertInto("rated_providers")
    .values({ provider, places: count })
    .onConflict((conflict) =>
      conflict.column("provider").doUpdateSet((eb) => ({ places: eb("rated_providers.places", "+", count) })),
    )
    .returning("places")
    .executeTakeFirstOrThrow();
  return places - count;
}

async function admissibleCalls(
  tx: Database,
  provider: string,
  rates: RateLimits,
): Promise<{ id: string; tokens: number; position: number }[]> {
  const calls = tx.selectFrom("rated_calls").where("provider", "=", provider);
  const { requests, tokens } = await calls
    .where("stage", "!=", "waiting")
    .select(({ fn }) => [fn.countAll().as("requests"), fn.sum("tokens").as("tokens")])
    .executeTakeFirstOrThrow();
  const line = await calls
    .where("stage", "=", "waiting")
    .select(["id", "tokens", "position"])
    .orderBy("position")
    .execute();
  return callsThatFit(line, { requests: Number(requests), tokens: Number(tokens) }, rates);
}
