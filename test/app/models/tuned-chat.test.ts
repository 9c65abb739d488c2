import { expect, test } from "vitest";
import { SamplerChatModel } from "../../../src/app/models/sampler-chat-model.ts";
import { withTunedSettings } from "../../../src/app/models/tuned-chat.ts";
import { createRenderer } from "../../../src/domain/models/renderers/renderers.ts";
import { inPlace } from "../../support/offloader.ts";
import { CHATML, toyModel } from "../../support/toy-model.ts";

const LEARNED = { type: "object", properties: { team: { type: "string" } } };
const ASKED = { type: "object", properties: { team: { enum: ["billing"] } } };

/** What the sampler is asked when a model that was tuned with `constraint` gets a chat with `schema`. */
async function sampled(constraint, schema) {
  const profile = toyModel(CHATML);
  const requests = [];
  async function sample(request) {
    requests.push(request);
    return [{ tokens: [], logprobs: [], stopReason: "stop" }];
  }
  const model = new SamplerChatModel(
    { sample },
    inPlace({ profile, renderer: createRenderer("chat_template", profile) }),
  );
  await withTunedSettings(model, { constraint }).chat({ messages: [{ role: "user", content: "Refund" }], schema });
  return { prompt: profile.tokenizer.decode(requests[0].prompt), constraint: requests[0].constraint };
}

test("a request's schema constrains a model that was tuned on JSON, and leaves its prompt as it was scored", async () => {
  const learned = { type: "json", schema: LEARNED };
  const scored = await sampled(learned, undefined);
  expect(scored.constraint).toEqual(learned);
  expect(await sampled(learned, ASKED)).toEqual({ prompt: scored.prompt, constraint: { type: "json", schema: ASKED } });
  expect((await sampled({ type: "labels", labels: ["billing"] }, ASKED)).prompt).toContain(JSON.stringify(ASKED));
});
