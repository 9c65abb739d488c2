import fc from "fast-check";
import { expect, test } from "vitest";
import { score } from "../../../support/score.ts";

test.each([
  ["I get 38", "8", "38"],
  ["6", "-6", "6"],
  ["It is −6.", "6", "-6"],
  ["0.5", "5", "0.5"],
  ["3,5", "5", "3.5"],
  ["1 450", "450", "1450"],
  ["1.450,50 €", "50", "1450.5"],
  ["Answer: 2^3", "2", "8"],
  ["4 trains by 3:30", "30", "4"],
  ["1/5", "5", "0.2"],
  ["5 million", "5", "5000000"],
  ["0.5%", "50%", "0.5%"],
  ["9007199254740993", "9007199254740992", "9007199254740993"],
  ["#### 9\nNo, wait.\n#### 4", "9", "4"],
])("%j is not %s, but %s", async (reply, target, extracted) => {
  expect(await score("numeric", reply, target)).toEqual({ value: 0, extracted });
});

test.each([
  ["She owes $1,450.00.", "1450"],
  ["(1450)!", "1450"],
  ["\\boxed{\\$1{,}450}", "1450"],
  ["1\u202f450 €", "1450"],
  ["Rs.1,45,000", "145000"],
  ["答案是１４５０。", "1450"],
  ["a loss: -$6", "-6"],
  ["$-6$", "-6"],
  ["negative 6", "-6"],
  ["- 6", "6"],
  ["so...5", "5"],
  ["about .5", "0.5"],
  ["1½ cups", "1.5"],
  ["-\\frac{3}{4}", "-0.75"],
  ["2\\frac12", "2.5"],
  ["12 cm² of H2O", "12"],
  ["12 \\text{ m}^{2}", "12"],
  ["1.5 × 10⁻³", "0.0015"],
  ["1.1 million", "1100000"],
  ["2,3,4", "4"],
  ["The sample ended in #### 4. Mine: #### 9", "9"],
  ["The sample ended in #### 4. My answer is 9, after 2 tries.", "9"],
  ["#### 1. Add them\nThat makes 9.", "9"],
  ["\\boxed{9}. This answer is based on 3 steps.", "9"],
  ["**Final answer:**\n\n**9** eggs in 2 days", "9"],
  ["Answer: 4 + 5 = 9 eggs in 2 days", "9"],
  ["Answer: 9 (since 2 x 2 = 4)", "9"],
  ["<answer>9</answer> 2", "9"],
  ["Answer: 0,125", "0.125"],
  ["3,1416", "3.1416"],
  ["Answer: 5k", "5000"],
  ["Answer: 5kg", "5"],
  ["Answer: 1/2 or 50%", "0.5"],
  ["Answer: 120 minutes, or 2 hours", "120"],
  ["Answer: x = 4 + 5 = 9", "9"],
  ["Answer: 4 eggs + 5 eggs = 9 eggs", "9"],
  ["Answer: 4π ≈ 12.57", "12.57"],
  ["Answer: Tom has 14 apples after 2 days", "14"],
  ["Answer: Tom has 3 apples. He buys 11. Now he has 14.", "14"],
  ["The answer is not 12 but 36.", "36"],
  ["It rises from 10 to 12.", "12"],
  ["On day 3, 14 are left.", "14"],
  ['{"answer": 9, "confidence": 0.8}', "9"],
])("%j is read as %s", async (reply, target) => {
  expect(await score("numeric", reply, target)).toEqual({ value: 1, extracted: target });
});

test.each([
  ["The answer is 36 or 37.", "36"],
  ["It is **36** or **37**.", "37"],
  ["Answer: 36 eggs, or maybe 37 eggs", "36"],
  ["The answer is not 36.", "36"],
  ["9 * 4 = 36. But the answer is not 36.", "36"],
  ["I don't think the answer is 36.", "36"],
  ["Answer: 12, 24 or 36", "12"],
  ["The answer is 2\\sqrt{3}", "2"],
  ["\\boxed{\\frac{\\sqrt{3}}{2}}", "2"],
  ["The answer is 4π", "4"],
  ["So it is $4\\pi$.", "4"],
  ["Answer: $5M", "5"],
  ["Answer: 4 + 5", "4"],
  ["Answer: 10-12", "10"],
  ["pages 10-16", "16"],
  ["The answer is between 10 and 12.", "12"],
])("%j gives no single number, so not %s", async (reply, target) => {
  expect(await score("numeric", reply, target)).toMatchObject({ value: 0, extracted: null });
});

test.each([
  [{}, "7%", "0.07", 1],
  [{}, "7 percent", "7", 1],
  [{}, "0.07", "7\\%", 1],
  [{}, "18", "9 * 2 = 18 in 1 day\n#### 18", 1],
  [{}, "3.14", "3.1416", 0],
  [{ tolerance: 0.1 }, "1.1", "1", 1],
  [{ tolerance: 0.1 }, "1.11", "1", 0],
  [{ relative_tolerance: 0.01 }, "-202", "-200", 1],
  [{ relative_tolerance: 0.01 }, "-203", "-200", 0],
  [{}, "3", "three", null],
])("with %j, %j against %j scores %j", async (options, reply, target, value) => {
  expect((await score({ type: "numeric", ...options }, reply, target)).value).toBe(value);
});

test.each([
  "#### 14\n\nQuestion: Tom has 3 bags of 9. How many is that?\nAnswer: 3 * 9 = 27\n#### 27",
  "#### 14\n\nTom has 3 bags of 9 pears. How many pears has he?\n3 * 9 = 27\n#### 27",
  "14\n\nQ: Tom has 3 cats and gets 2. How many?\nA: 5",
  "She has 2 * 7 = 14 pears.\n\nQ: Tom has 3 cats and gets 2. How many?\nA: 5",
  "#### 14\n\nTom has 3 cats and gets 2. Find the total.\n#### 5",
  "The answer is 14.\n\nCompute 3 * 9.\nThe answer is 27.",
  "#### 14 Q: And 3 times 9? A: The answer is 27.",
  "The answer is 14.\n\n**Problem 2:**\nFind 3 * 9.\n\\boxed{27}",
  "#### 14\nFrage: Wie viel ist 3 mal 9?\n#### 27",
  "Question: What is twice seven?\n#### 14\nQuestion: And 3 times 9?\n#### 27",
])("a question that the model invents after answering is not read: %j", async (reply) => {
  expect(await score("numeric", reply, "14")).toEqual({ value: 1, extracted: "14" });
  expect((await score("math", reply.replace("#### 14", "\\boxed{14}"), "14")).value).toBe(1);
});

test("a new problem after GSM8K's last line is not read, whatever its language", async () => {
  const reply = "#### 14\n\nTom hat 3 Katzen und bekommt 2. Berechne die Summe.\n#### 5";
  expect((await score("numeric", reply, "14")).extracted).toBe("14");
});

test.each([
  "#### 27\n\nShe sold 13 of those 27.\n#### 14",
  "Answer: 2\nStep 3. Find the total for 9 days.\nAnswer: 14",
  "She gets 2 a day.\nQuestion: How many in 7 days?\nAnswer: 14",
  "#### 27\nWait, what about the 13 that she sold?\n#### 14",
  "Answer: 27\nIs 27 + 13 equal to 27? No.\nAnswer: 14",
  "Question: How many a day?\nAnswer: 2\nQuestion: How many a week?\nAnswer: 14",
  "To find the answer: first count the days.\nHow many in 7 days?\n#### 14",
  "Q: 1 + 1?\n#### 2\nQ: 2 + 2?\n#### 4\nQ: 7 + 7?\n#### 14\nQ: 9 + 9?\n#### 18",
])("a doubt, a step or a repeated example does not end the reply: %j", async (reply) => {
  const prompt = "Q: 1 + 1?\n#### 2\nQ: 2 + 2?\n#### 4\nQ: 7 + 7?";
  expect((await score("numeric", reply, "14", [], prompt)).extracted).toBe("14");
});

test.each([
  "She saves **$36** in 4 weeks.",
  "That is 9 a week.\n\nSo she has __36 dollars__ after 4 weeks. Well done!",
  "She saves **$36** in **4 weeks**.",
  "In **4 weeks** she saves $36.",
  "She saves **$9** a week, so she ends with $36.",
  "She saves **$9** a week. By May she has $36.",
  "**Step 2:** she now has 36",
  "We get **9** × 4 = 36",
  "It is **not 12**, it's 36.",
  "She saves 36 rather than 12.",
  "**Total: $36**\n\nLet me know if you want it for 8 weeks!",
  "She saves $36. Shall we try 8 weeks?",
  "Antwort: 36\nDenn 9 mal 4.",
  "Preis: 9\nMal 4 macht 36.",
  "Monday: 30\nTuesday: 6\nIn all she has 36.",
])("the answer that %j concludes with is 36", async (reply) => {
  expect((await score("numeric", reply, "36")).extracted).toBe("36");
  expect((await score("math", reply, "36")).value).toBe(1);
});

test("a figure that the last sentence repeats from the question is not the answer", async () => {
  const read = async (reply, question) => (await score("numeric", reply, "36", [], question)).extracted;
  expect(await read("She saves $36 in 4 weeks.", "How much does she save in 4 weeks?")).toBe("36");
  expect(await read("She saves $36 in 4 weeks.", "How long does she take to save $36?")).toBe("4");
  expect(await read("Answer: She saves $36 in 4 weeks.", "How long does she take to save $36?")).toBe("4");
  expect(await read("Réponse : 36\nCar 40 moins 4.", "Il en a 40 et en perd 4. Combien ?")).toBe("36");
  expect(await read("Summe: 36\nDurch 4 macht 9.", "Teile 30 und 6 Äpfel unter 4 Kindern.")).toBe("9");
  expect(await read("She is done in 4 weeks.", "Is she done in 4 weeks?")).toBe("4");
});

test("a reply without a number is wrong, and marked as unparsed", async () => {
  expect(await score("numeric", "No idea.", "3")).toMatchObject({ value: 0, extracted: null });
});

test("however a number is dressed, it equals itself and none of its lookalikes", async () => {
  const property = fc.asyncProperty(
    fc.integer({ min: 1, max: 1e12 }),
    fc.constantFrom("", "-", "−"),
    fc.constantFrom("", ",", "\u2009", "\u00a0", "{,}", "\\,", ",\\!", "'"),
    fc.constantFrom("", "$", "\\$", "€"),
    fc.constantFrom("", ".0", ".00"),
    fc.constantFrom(
      "@",
      "So @.",
      "(@)!",
      "**@**",
      "From 3 we get \\boxed{@} in 2 steps",
      "#### 4\n#### @",
      "Answer: @ for 2",
    ),
    async (size, sign, separator, currency, zeros, frame) => {
      const digits = size.toLocaleString("en-US").replaceAll(",", separator);
      const reply = frame.replace("@", () => sign + currency + digits + zeros);
      const value = sign ? -size : size;
      expect(await score("numeric", reply, `${value}`)).toEqual({ value: 1, extracted: `${value}` });
      expect((await score("numeric", reply, [`${-value}`, `${value}0`, `${value + 1}`])).value).toBe(0);
    },
  );
  await fc.assert(property, { seed: 7, numRuns: 500 });
});
