import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { FutureStore, POLL_TIMEOUT_MS } from "../../../../src/app/serving/tinker/futures.ts";
import { GAP_TIMEOUT_MS, HostedModel, SequenceQueue } from "../../../../src/app/serving/tinker/hosted-model.ts";
import { HostedSampler } from "../../../../src/app/serving/tinker/hosted-sampler.ts";
import {
  ClientSession,
  MAX_LOADED_SAMPLERS,
  SESSION_TIMEOUT_MS,
  TinkerSessions,
} from "../../../../src/app/serving/tinker/sessions.ts";
import { TunesmithError } from "../../../../src/domain/errors.ts";
import { ManualClock } from "../../../support/manual-clock.ts";

const closable = () => ({ close: vi.fn(async () => {}) });

async function openModel(model) {
  const trainer = closable();
  await model.open(0, async () => ({ trainer }));
  return trainer;
}

test("work runs once, alone and in order, however it arrives or is repeated", async () => {
  const numbers = [0, 1, 2, 3, 4, 5];
  const arrivals = fc.shuffledSubarray([...numbers, ...numbers], { minLength: 12 });
  const property = fc.asyncProperty(arrivals, fc.scheduler(), async (order, scheduler) => {
    const queue = new SequenceQueue(new ManualClock(), () => {});
    const log = [];
    const work = async (turn) => {
      log.push(turn);
      await scheduler.schedule(Promise.resolve());
      log.push(turn);
    };
    const taken = order.map((turn) =>
      scheduler.schedule(Promise.resolve()).then(() => queue.run(turn, () => work(turn))),
    );
    await scheduler.waitFor(Promise.allSettled(taken));
    expect(log).toEqual(numbers.flatMap((turn) => [turn, turn]));
  });
  await fc.assert(property, { seed: 5 });
});

test("a request that never comes costs the model, and the ones behind it are told", async () => {
  const clock = new ManualClock();
  const model = new HostedModel(clock);
  const trainer = await openModel(model);
  const late = model.use(2, async () => "ran");
  clock.advance(GAP_TIMEOUT_MS - 1);
  await model.use(1, async () => {});
  expect(await late).toBe("ran");

  const stuck = model.use(4, async () => "ran");
  clock.advance(GAP_TIMEOUT_MS - 1);
  expect(trainer.close).not.toHaveBeenCalled();
  clock.advance(1);
  await expect(stuck).rejects.toThrow("seq_id 3 never arrived");
  expect(trainer.close).toHaveBeenCalledOnce();
});

test("a model outlives a refusal, but not a crash", async () => {
  const model = new HostedModel(new ManualClock());
  const trainer = await openModel(model);
  const failing = (code) => () => Promise.reject(new TunesmithError(code, `It was ${code}.`));
  const outcomes = await Promise.allSettled([
    model.use(1, failing("invalid_request")),
    model.use(2, async () => "ran"),
    model.use(3, failing("backend_crashed")),
    model.use(4, async () => "ran"),
  ]);
  expect(outcomes[1].value).toBe("ran");
  expect(outcomes[3].reason.message).toMatch(/earlier failure: It was backend_crashed/);
  expect(trainer.close).toHaveBeenCalledOnce();
});

test("a model that is released while it loads is closed once it has", async () => {
  const model = new HostedModel(new ManualClock());
  const trainer = closable();
  const opening = model.open(0, async () => {
    await model.release(new Error("gone"));
    return { trainer };
  });
  await expect(opening).rejects.toThrow("gone");
  expect(trainer.close).toHaveBeenCalledOnce();
});

test("a poll waits for its result, which stays readable until newer ones crowd it out", async () => {
  const clock = new ManualClock();
  const futures = new FutureStore(clock, 100_000);
  let finish;
  const work = vi.fn(() => new Promise((resolve) => (finish = resolve)));
  futures.start("a", work);
  const early = futures.poll("a");
  clock.advance(POLL_TIMEOUT_MS);
  expect(await early).toBe("pending");

  const waiting = futures.poll("a");
  finish({ done: true });
  expect((await waiting).value).toEqual({ done: true });
  futures.start("a", work);
  expect((await futures.poll("a")).value).toEqual({ done: true });
  expect(work).toHaveBeenCalledOnce();

  futures.start("large", async () => new Uint8Array(200_000));
  await futures.poll("large");
  expect((await futures.poll("large")).value).toHaveLength(200_000);
  expect(await futures.poll("a")).toBe("gone");
});

test("a session lasts while it is heard from, and then all that it holds is released", async () => {
  const clock = new ManualClock();
  const sessions = new TinkerSessions(clock, { info() {} });
  const session = sessions.get(sessions.create());
  const modelId = session.addModel(0);
  const [trainer, sampler] = [await openModel(session.model(modelId)), closable()];
  await session.addSampler(0, HostedSampler.ofSnapshot({}, sampler));
  for (const id of [session.id, modelId]) {
    clock.advance(SESSION_TIMEOUT_MS - 1);
    expect(sessions.get(id)).toBe(session);
  }
  expect(trainer.close).not.toHaveBeenCalled();

  clock.advance(SESSION_TIMEOUT_MS);
  expect(() => sessions.get(modelId)).toThrow("has ended");
  await vi.waitFor(() => expect(sampler.close).toHaveBeenCalledOnce());
  expect(trainer.close).toHaveBeenCalledOnce();
  expect(clock.timers.size).toBe(0);
});

test("only the samplers in recent use stay in memory", async () => {
  const session = new ClientSession("s", new ManualClock());
  const add = async (number, hosted) => session.sampler(await session.addSampler(number, hosted));
  const use = (hosted) => session.useSampler(hosted, async () => "sampled");
  const open = vi.fn(async () => closable());
  const saved = await add(0, new HostedSampler({}, open));
  await use(saved);
  const [reference, busy, forgotten] = [closable(), closable(), closable()];
  const hosted = await Promise.all(
    [reference, busy, forgotten].map((each, i) => add(1 + i, HostedSampler.ofSnapshot({}, each))),
  );
  void session.useSampler(hosted[1], () => new Promise(() => {}));

  for (let step = 0; step < MAX_LOADED_SAMPLERS; step++) {
    await add(4 + step, HostedSampler.ofSnapshot({}, closable()));
    await use(hosted[0]);
  }
  expect([reference, busy, forgotten].map(({ close }) => close.mock.calls.length)).toEqual([0, 0, 1]);
  await expect(use(hosted[2])).rejects.toThrow("no longer in memory");
  expect(await use(saved)).toBe("sampled");
  expect(open).toHaveBeenCalledTimes(2);
});
