import type { EvalDefinition } from "../catalogue/definition.ts";

const TRUE = "It must be true";
const FALSE = "It must be false";
const OPEN = "It could be true or false";

/** Model-written problems, worded regularly so that a test can parse each one and check it by brute force. */
const PROBLEMS: Record<string, readonly (readonly [premises: string, claim: string, answer: string])[]> = {
  conditionals: [
    ["If the lamp is on, then the door is open. The lamp is on.", "The door is open.", TRUE],
    ["If the oven is hot, then the fan is running. The fan is not running.", "The oven is hot.", FALSE],
    ["If the road is wet, then the bus is late. The bus is late.", "The road is wet.", OPEN],
    ["If the shop is open, then the sign is lit. The shop is not open.", "The sign is lit.", OPEN],
    ["The gate is locked or the dog is inside. The dog is not inside.", "The gate is locked.", TRUE],
    ["The pump is running only if the tank is full. The pump is running.", "The tank is not full.", FALSE],
    ["The bell is ringing only if the power is on. The power is on.", "The bell is ringing.", OPEN],
    [
      "If the tide is high, then the path is flooded. If the path is flooded, then the park is shut. The park is not shut.",
      "The tide is high.",
      FALSE,
    ],
    [
      "The flag is up or the horn is sounding. If the flag is up, then the race is over. If the horn is sounding, then the race is over.",
      "The race is over.",
      TRUE,
    ],
  ],
  // The nouns are made up, so that world knowledge is no help.
  syllogisms: [
    ["All blickets are daxes. All daxes are feps.", "All blickets are feps.", TRUE],
    ["All wugs are tomas. No tomas are zavs.", "Some wugs are zavs.", FALSE],
    ["All kivs are lorps. All mafs are lorps.", "Some kivs are mafs.", OPEN],
    ["Some norgs are pilks. All pilks are quans.", "Some norgs are quans.", TRUE],
    ["Some rolts are sools. Some sools are tulvs.", "Some rolts are tulvs.", OPEN],
    ["Some vims are yeps. No yeps are zorbs.", "All vims are zorbs.", FALSE],
    ["No gleeps are hoxes. No hoxes are jints.", "No gleeps are jints.", OPEN],
    ["All crims are dofs. Some emps are not dofs.", "Some emps are not crims.", TRUE],
    ["All frobs are gaxes. Some frobs are hibs.", "No hibs are gaxes.", FALSE],
  ],
  ordering: [
    ["Ana finished before Ben. Ben finished before Cy.", "Ana finished before Cy.", TRUE],
    ["Dev finished after Eli. Fay finished before Eli.", "Dev finished before Fay.", FALSE],
    ["Gus finished before Hal. Gus finished before Ida.", "Hal finished before Ida.", OPEN],
    ["Jo finished after Kim. Lee finished after Max. Kim finished after Lee.", "Max finished before Jo.", TRUE],
    ["Ned finished before Ola. Pia finished after Raj. Ola finished before Raj.", "Ned finished after Pia.", FALSE],
    ["Sam finished before Tia. Uma finished before Tia. Uma finished before Val.", "Sam finished before Val.", OPEN],
    ["Wes finished after Xia. Yan finished before Xia. Zoe finished after Wes.", "Zoe finished after Yan.", TRUE],
    ["Abe finished after Bo. Cal finished before Bo. Di finished after Cal.", "Di finished after Abe.", OPEN],
    ["Eva finished before Fin. Gil finished after Fin. Hux finished before Eva.", "Gil finished before Hux.", FALSE],
  ],
};

export const logic: EvalDefinition = {
  description: "Probe: whether a claim follows from premises. 27 model-written problems",
  rows: Object.entries(PROBLEMS).flatMap(([category, problems]) =>
    problems.map(([premises, claim, answer]) => ({
      category,
      question: `Premises: ${premises}\nClaim: ${claim}\nIf the premises hold, what can be said of the claim?`,
      choices: [TRUE, FALSE, OPEN],
      answer,
    })),
  ),
  settings: {
    columns: { input: "question", choices: "choices", target: "answer" },
    solvers: [{ type: "multiple_choice", target: "text" }],
    scorers: ["choice"],
    group_by: "category",
  },
};
