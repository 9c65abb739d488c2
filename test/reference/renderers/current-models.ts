import { existsSync } from "node:fs";
import { join } from "node:path";

const [THINK, NO_THINK] = [{ enable_thinking: true }, { enable_thinking: false }];
const effort = (level) => ({ reasoning_effort: level });
const CHATML = { stop: ["<|im_end|>"], cookbook: true };

const deepseek = (template) => ({
  template,
  bos: "<｜begin▁of▁sentence｜>",
  stop: ["<｜end▁of▁sentence｜>"],
  cookbook: true,
  renderers: {
    deepseekv4_1: {},
    deepseekv4_1_low_reasoning: effort("low"),
    deepseekv4_1_max_reasoning: effort("max"),
    deepseekv4_1_disable_thinking: { thinking_mode: "chat" },
    deepseekv4_1_preserve_thinking: { drop_thinking: false },
  },
});
const glm = (template) => ({
  template,
  stop: ["<|endoftext|>", "<|user|>", "<|observation|>"],
  cookbook: true,
  renderers: { glm5_3_max_reasoning: {}, glm5_3_high_reasoning: effort("high"), glm5_3_low_reasoning: effort("low") },
});
const nemotron = (template, name, more = {}) => ({
  ...CHATML,
  template,
  renderers: {
    [name]: {},
    [`${name}_disable_thinking`]: NO_THINK,
    [`${name}_preserve_thinking`]: { truncate_history_thinking: false },
    ...more,
  },
});
const gemma4 = (template) => ({
  template,
  stop: ["<eos>", "<turn|>", "<|tool_response>"],
  renderers: { chat_template: {}, chat_template_thinking: THINK },
});
const withoutTools = (template, ...stop) => ({ template, stop, noTools: true, renderers: { chat_template: {} } });

/** A folder with llama.cpp's models/templates, which has Ministral's. */
const TEMPLATES = process.env.TUNESMITH_TEMPLATES ?? "";
const MINISTRAL = join(TEMPLATES, "mistralai-Ministral-3-14B-Reasoning-2512.jinja");
export const SKIPPED = existsSync(MINISTRAL) ? [] : ["ministral3"];

/**
 * For each model: its template among TRL's copies, the tokens that end its replies, and for each renderer the variables
 * that make the template write the same. `cookbook` means that the cookbook has these renderers in Python.
 */
export const MODELS = {
  qwen3_5: { ...CHATML, template: "qwen3_5_think", renderers: { qwen3_5: {}, qwen3_5_disable_thinking: NO_THINK } },
  qwen3_5_small: { stop: CHATML.stop, template: "qwen3_5_nothink", renderers: { chat_template: {}, qwen3_5: THINK } },
  qwen3_6: {
    ...CHATML,
    template: "qwen3_6_v2",
    renderers: { qwen3_5: {}, qwen3_5_preserve_thinking: { preserve_thinking: true } },
  },
  qwen3_8: {
    ...CHATML,
    template: "qwen3_8_v2",
    renderers: {
      qwen3_8_xhigh_reasoning: {},
      qwen3_8_medium_reasoning: effort("medium"),
      qwen3_8_low_reasoning: effort("low"),
      qwen3_8_disable_thinking: NO_THINK,
    },
  },
  deepseekv4_1: deepseek("deepseekv4_1_flash"),
  deepseekv4_1_1017: deepseek("deepseekv4_1_flash_1017"),
  glm5_3: glm("glm5_3"),
  glm5_3_flash: glm("glm5_3_flash"),
  nemotron3_super: nemotron("nemotron_3_super", "nemotron3", { nemotron3_low_thinking: { low_effort: true } }),
  nemotron3_ultra: nemotron("nemotron_3_ultra", "nemotron3_ultra", {
    nemotron3_ultra_medium_thinking: { medium_effort: true },
  }),
  nemotron3_5_lightning: nemotron("nemotron_3_5_lightning", "nemotron3_ultra"),
  inkling: {
    template: "inkling",
    stop: ["<|content_model_end_sampling|>"],
    noneBesideCalls: true,
    renderers: {
      tml_v0: {},
      chat_template_low_reasoning: effort("low"),
      chat_template_disable_thinking: effort("none"),
    },
  },
  kimi_k26: {
    ...CHATML,
    controls: [
      ...["im_system", "im_user", "im_assistant", "im_middle", "tool_calls_section_begin", "tool_calls_section_end"],
      ...["tool_call_begin", "tool_call_argument_begin", "tool_call_end"],
    ].map((name) => `<|${name}|>`),
    renderers: { kimi_k25: {}, kimi_k26: {}, kimi_k26_disable_thinking: {}, kimi_k26_preserve_thinking: {} },
  },
  kimi_k31_pro: {
    compiled: "KimiK3Tokenizer",
    renderers: {
      kimi_k31_pro_max_reasoning: {},
      kimi_k31_pro_high_reasoning: effort("high"),
      kimi_k31_pro_low_reasoning: effort("low"),
      kimi_k31_pro_no_reasoning_effort: effort(null),
      kimi_k31_pro_disable_thinking: { support_thinking: false },
    },
  },
  gemma3: withoutTools("gemma3", "<eos>", "<end_of_turn>"),
  gemma4_e2b: gemma4("gemma4_v5"),
  gemma4_31b: gemma4("gemma4_v10"),
  phi3_5: withoutTools("phi3_5", "<|endoftext|>", "<|end|>"),
  phi4: withoutTools("phi4", "<|im_end|>"),
  phi4_mini: withoutTools("phi4_mini", "<|endoftext|>", "<|end|>"),
  smollm3: {
    hub: "HuggingFaceTB/SmolLM3-3B",
    stop: CHATML.stop,
    callsInText: true,
    renderers: { chat_template: {}, chat_template_disable_thinking: NO_THINK },
  },
  granite4: { hub: "ibm-granite/granite-4.0-350m", stop: ["<|end_of_text|>"], renderers: { chat_template: {} } },
  ...(SKIPPED.length === 0 && {
    ministral3: { file: MINISTRAL, stop: ["</s>"], reasoningAsPart: true, renderers: { chat_template: {} } },
  }),
};

const user = (content) => ({ role: "user", content });
const reply = (content, reasoning?, ...calls) => ({
  role: "assistant",
  content,
  ...(reasoning && { reasoning_content: reasoning }),
  ...(calls.length > 0 && { tool_calls: calls }),
});
const call = (name, position, given) => ({
  type: "function",
  id: `functions.${name}:${position}`,
  function: { name, arguments: given },
});
const result = ({ id, function: { name } }, content) => ({ role: "tool", tool_call_id: id, name, content });

const WEATHER = call(
  "get_weather",
  0,
  '{"city": "Paris, \\"the 5th\\"\\n  left bank", "days": 3, "metric": true, "near": {"at": [1.5, "x"]}, "zip": "75005"}',
);
const TIME = call("now", 1, "{}");
const properties = {
  city: { type: "string", description: "Its name\nin English", minLength: 1 },
  days: { type: "integer", description: "How many", minimum: 1, default: 2 },
  metric: { type: "boolean", description: "Units", default: true },
  near: { type: "object", description: "A place", properties: { at: { type: "array", items: { type: "number" } } } },
  unit: { type: "string", description: "Scale", enum: ["C", "F"] },
  zip: { type: "string", description: "Postcode" },
};
const tools = [
  { name: "get_weather", description: "Looks it up", parameters: { type: "object", properties, required: ["zip"] } },
  { name: "now", description: "The time", parameters: { type: "object", properties: {} } },
].map((declared) => ({ type: "function", function: declared }));
const SYSTEM = { role: "system", content: "Be brief." };

export const CHATS = [
  { messages: [user("Hi"), reply("Hello.")] },
  { messages: [SYSTEM, user("Is it cold in 北京?"), reply("Yes, -3 °C.\n\nWrap up.")] },
  { messages: [SYSTEM, user("2+2?"), reply("4", "Two and two.\nSo four.")] },
  { messages: [SYSTEM, user("2+2?"), reply("4", "Add."), user("And 3?"), reply("7", "Add three.")] },
  { messages: [SYSTEM, user("2+2?"), reply("4", "Add."), user("And 3?"), reply("7"), user("Sure?"), reply("Yes.")] },
  { tools, messages: [SYSTEM, user("Weather?"), reply("", undefined, WEATHER)] },
  { tools, messages: [SYSTEM, user("Weather?"), reply("Looking.", undefined, WEATHER, TIME)] },
  { tools, messages: [SYSTEM, user("Weather?"), reply("", "Use the tools.", WEATHER, TIME)] },
  {
    tools,
    messages: [
      ...[SYSTEM, user("Weather?"), reply("", undefined, WEATHER, TIME)],
      ...[result(WEATHER, "Rain"), result(TIME, "Noon"), reply("It rains.")],
    ],
  },
  {
    tools,
    messages: [SYSTEM, user("Weather?"), reply("", "Ask.", WEATHER), result(WEATHER, "Rain"), reply("Wet.", "Say so.")],
  },
];
