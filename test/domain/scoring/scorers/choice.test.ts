import fc from "fast-check";
import { expect, test } from "vitest";
import { score } from "../../../support/score.ts";

const CHOICES = ["Oslo", "Rome", "B cells", "A lake"];

test.each([
  ["ANSWER: **D**", "D"],
  ["ANSWER: $D$", "D"],
  ["ANSWER: (D)", "D"],
  ["d", "D"],
  ["B. Rome", "B"],
  ["rome.", "B"],
  ["Answer: B cells", "C"],
  ["The answer is a lake.", "D"],
  ["The answer is A because it is north.", "A"],
  ["Answer: B, a city", "B"],
  ["A good guess is hard. The correct option is C.", "C"],
  ["ANSWER: A\nOn reflection:\nANSWER: B", "B"],
  ["A) no\nB) yes\nSo (B) is correct.", "B"],
  ["A is wrong, so I choose C.", "C"],
  ["Let me see.\n\n**B) Rome**\n\nIt is the capital.", "B"],
  ["Antwort: C", "C"],
  ["答案：B", "B"],
  ["罗马是首都。答案：B。", "B"],
  ["A) ist falsch.\n**Réponse :** (d)", "D"],
  ["उत्तर: C", "C"],
  ["Ответ: B) Rome", "B"],
  ["Respuesta: Rome", "B"],
  ["Antwort: A\nNein.\nAntwort: D", "D"],
  ["ANSWER: B\n\nQuestion: Which is a lake?\nA) Oslo\nB) Rome\nANSWER: D", "B"],
  ["C\n\nQuestion: Which is in Peru?\nA) x\nB) y\nAnswer: B", "C"],
  ["Antwort: C\n\nFrage: Was liegt in Peru?\nAntwort: B", "C"],
  ["A) Oslo\nB) Rome\nQuestion: Which is south?\nAnswer: B", "B"],
  ["Richtig: C\nFalsch: A", "C"],
  ["Oikein: C\nVäärin: A", null],
  ["Falsch: A", null],
  ["Neither A nor B is correct.", null],
  ["I would not choose A. Rome is the capital.", null],
  ["I don't think A is correct. It is Rome.", null],
  ["I don't think the answer is A.", null],
  ["Least likely: A\nI would go for Oslo", null],
  ["B isn't correct.", null],
  ["Either A or B is correct.", null],
  ["I wouldn't pick A, so I choose C.", "C"],
  ["Answer: B\nA tempting wrong answer: A", "B"],
  ["Antwort: A oder B", null],
  ["Antwort: A, oder B", null],
  ["Hinweis: B ist falsch", null],
  ["Option A: Oslo\nOption B: Rome", null],
  ["Wrong: D", null],
  ["Answer: C and A", "A,C"],
  ["Answer: A or B", "A,B"],
  ["A city in Italy", null],
  ["A is tempting, but no.", null],
  ["The answer is a city.", null],
  ["Answer: Definitely", null],
  ["I don't know", null],
  ["ANSWER: E", null],
  ["A) Oslo\nB) Rome", null],
  ["", null],
])("%j chooses %j", async (reply, extracted) => {
  expect(await score("choice", reply, "D", CHOICES)).toMatchObject({ value: Number(extracted === "D"), extracted });
});

test.each([
  ["Rome", "B", 1],
  ["(b)", "B", 1],
  ["A, C", "Answer: C and A", 1],
  ["Paris", "B", null],
])("the target %j scores %j as %j", async (target, reply, value) => {
  expect((await score("choice", reply, target, CHOICES)).value).toBe(value);
});

test("a letter is read through any decoration, in either case", async () => {
  const wrapper = fc.constantFrom(
    "@",
    "**@**",
    "$@$",
    "(@)",
    "[@]",
    "`@`",
    "'@'",
    "\\text{@}",
    "\\(@\\)",
    "（@）",
    "_@_",
  );
  const property = fc.asyncProperty(
    fc.constantFrom(..."ABCDIabcdi"),
    wrapper,
    fc.constantFrom("@", "**@**", "$@$"),
    fc.constantFrom(
      "@",
      "@.",
      "ANSWER: @",
      "A cat. **Answer:** @\r\n",
      "The answer is @.",
      "\\boxed{@}",
      "<answer>@</answer>",
    ),
    async (letter, inner, outer, frame) => {
      const reply = [inner, outer, frame].reduce((text, around) => around.replace("@", () => text), letter);
      expect(await score("choice", reply, letter)).toEqual({ value: 1, extracted: letter.toUpperCase() });
    },
  );
  await fc.assert(property, { seed: 7, numRuns: 500 });
});
