const ORLEANS = '{"city": "Orléans", "days": 1.0, "2": true}';

/**
 * Where a recorded case is not what the model's own template writes, and so not what we write. `edits` turn the
 * cookbook's text, which has «» around what is trained, into ours. All are listed in docs/reference/models-renderers.md.
 */
export const DEPARTURES = [
  {
    name: "Llama trims each message",
    cases: /^llama3 whitespace/,
    edits: [
      ["\n  indented\tline \n", "indented\tline"],
      ["\n\n reply  ", "reply"],
    ],
  },
  { name: "a header's newline merges with the user's", cases: /^qwen3\S* whitespace/, edits: [] },
  {
    name: "think tags leave an earlier reply",
    cases: /^(qwen3|qwen3_disable_thinking|deepseekv3_thinking) thinking_tags/,
    edits: [["<think>three fours</think>", ""]],
  },
  { name: "arguments are not escaped to ASCII", cases: /^qwen3\S* tool_call/, edits: [["\\u00e9", "é"]] },
  {
    name: "results share a turn",
    cases: /^qwen3\S* tool_round/,
    edits: [[/(?<=<\/tool_response>)<\|im_end\|>(»?)\n<\|im_start\|>user\n(?=«?<tool_response>)/, "$1\n"]],
  },
  {
    name: "Qwen keeps the reasoning of the last turn",
    cases: /^qwen3(_disable_thinking)? tool_round/,
    edits: [["Looking.", "<think>\nneed both\n</think>\n\nLooking."]],
  },
  {
    name: "DeepSeek drops the reasoning of an earlier call",
    cases: /^deepseekv3_thinking tool_round/,
    edits: [["<think>need both</think>", ""]],
  },
  { name: "reasoning is refused, not dropped", cases: /^deepseekv3 thinking_/, refusal: /deepseekv3_thinking/ },
  {
    name: "gpt-oss drops the reasoning of an earlier answer",
    cases: /^gpt_oss\S* thinking_parts/,
    edits: [[/<\|channel\|>analysis<\|message\|>three fours<\|end\|><\|start\|>assistant/, ""]],
  },
  {
    name: "gpt-oss writes calls and results as JSON, without <|constrain|>",
    cases: /^gpt_oss\S* tool_/,
    edits: [
      [/<\|constrain\|>/g, ""],
      ['{"city":"Orléans","days":1.0,"2":true}', ORLEANS],
      [/"city":"/g, '"city": "'],
      [/\d+C(?=<\|end\|>)/g, '"$&"'],
    ],
  },
  {
    name: "gpt-oss has text beside a call as analysis",
    cases: /^gpt_oss\S* tool_call/,
    edits: [["commentary<|message|>Checking.", "analysis<|message|>Checking."]],
  },
];
