import fc from "fast-check";
import { expect, test } from "vitest";
import { math } from "../../../../src/domain/scoring/scorers/math.ts";
import type { ScorerServices } from "../../../../src/domain/scoring/scorers/scorer.ts";
import { score } from "../../../support/score.ts";

/** One pair a line: the reply, then the target. */
const pairs = (table: string) =>
  table
    .trim()
    .split("\n")
    .map((line) => line.trim().split(/ {3,}/) as [string, string]);
const grade = async (answer: string, target: string, options = {}) =>
  (await score({ type: "math", ...options }, `\\boxed{${answer}}`, target)).value;

test.each(
  pairs(String.raw`
    0.5   \frac{1}{2}
    x=3   3
    1,000   1000
    5.0   5
    0.25   1/4
    1+x   x+1
    50%   50
    5 cm   5
    5 apples   5
    5 m   5
    5 m   5m
    9.8 m/s²   9.8\text{ metres per second squared}
    5 \text{ dozen}   60
    3\text{ hundred}   300
    £5   5\text{ pounds}
    5 lb   5 pounds
    5 cm   5\text{ centimetres}
    9\text{ sq. ft.}   9\mbox{ feet}^2
    60 miles per hour   60\text{ mph}
    4:30 PM   \text{4:30 p.m.}
    4:30   4:30\text{ p.m.}
    \$5\text{ per hour}   5 dollars
    5\text{ red apples}   5 apples
    3 cm, 4 km   4 km, 3 cm
    \text{ABC}   ABC
    xy   yx
    1 1/2   3/2
    25\%   \frac14
    60^{\circ}   \frac{\pi}{3}
    7\text{ square feet}   7
    2.5\text{ million}   2,500,000
    −√2/2   -\frac{1}{\sqrt2}
    (x+1)^2   x^2+2x+1
    \sin 2x   2\sin x\cos x
    (1+i)^2   2i
    \sqrt[3]{-16}   -2\sqrt[3]{2}
    \log_2 9   \frac{2\ln 3}{\ln 2}
    0.1\overline{6}   \tfrac16
    3 \times 10^{-4}   0.0003
    17_{9}   17
    x = 4 \text{ or } x = -9   \{-9, 4\}
    \frac{1 \pm \sqrt7}{2}   \frac{1-\sqrt7}{2}, \frac{1+\sqrt7}{2}
    1 < x \le 8   (1, 8]
    t \geq 4   [4, +\infty)
    (7,\infty) \cup (-\infty,1)   (-\infty,1)\cup(7,\infty)
    y = 4x - 1   8x - 2y = 2
    \begin{bmatrix} 0.5 \\ 2 \end{bmatrix}   (1/2, 2)
    \textbf{(D)}   d
    \text{North}   north
  `),
)("%s and %s are equal, both ways", async (a, b) => {
  expect([await grade(a, b), await grade(b, a)]).toEqual([1, 1]);
});

test.each(
  pairs(String.raw`
    (1,2)   [1,2]
    (1,2)   (2,1)
    (13,104)   13104
    10^{-12}   0.000
    2^{100}+1   2^{100}
    10^{10^{10}}   10^{10^{11}}
    0.3333333333333333   1/3
    1.414214   \sqrt2
    |x|   x
    |xy|   xy
    x+y   2x
    x=5   y=5
    0=0   y=x
    x^2=4   4
    1,2   1
    1,1,2   1,2,2
    17_8   17_9
    5\text{ million}   5
    x<2   x\le2
    \text{team}   \text{meat}
    \text{CBA}   \text{ABC}
    CBA   ABC
    (\text{on}, 1)   (\text{no}, 1)
    4:30 \text{ a.m.}   4:30 \text{ p.m.}
    5 cm   5 km
    5 m   5 km
    5m   5
    5 x   5
    5 \text{ dozen}   5
    5\text{ tenths}   5
    5 hundreds   5
    £5   5 \text{ lb}
    x = 5\text{ cm}   5\text{ cm}^2
    60\text{ km}   60\text{ km/h}
    5\text{ mW}   5\text{ MW}
    5 apples   5 pears
    \$5   5\text{ cents}
    €5   \$5
    30^\circ   30\text{ radians}
    20^\circ\text{C}   20^\circ\text{F}
    3 cm, 4 km   4 cm, 3 km
    1/0   2/0
    \infty   -\infty
    \begin{pmatrix}1&2\\3&4\end{pmatrix}   (1,2,3,4)
  `),
)("%s and %s differ, both ways", async (a, b) => {
  const options = { simplified: false };
  expect([await grade(a, b, options), await grade(b, a, options)]).toEqual([0, 0]);
});

test.each([
  ["2/4", "1/2"],
  ["\\frac24", "0.5"],
  ["2+3", "5"],
  ["\\binom{5}{2}", "10"],
])("%s is an unfinished %s, unless that is allowed", async (answer, target) => {
  expect([await grade(answer, target), await grade(answer, target, { simplified: false })]).toEqual([0, 1]);
});

test.each([
  ["First \\boxed{4}, but really $\\boxed{\\frac{1}{2}}$.", "\\frac{1}{2}"],
  ["So \\boxed 7.", "7"],
  ["$\\boxed{1}$ or $\\boxed{2}$", "1, 2"],
  ["Final Answer: The final answer is $2\\pi$. I hope that 1 is enough.", "$2\\pi$"],
  ["We halve 4 to get $2\\sqrt3$.", "2\\sqrt3"],
  ["So the result is 1/3.", "1/3"],
  ["The answer is 12, found in 3 steps", "12"],
  ["Answer: $5$ since $2+2=4$", "$5$"],
  ["The answer is **x = 5**.", "x = 5"],
  ["So the path is 5 cm long.", "5 cm"],
  ["She drives at 60 miles per hour.", "60 miles per hour"],
  ["She had $5 and now has $12.", "12"],
  ["With 3 sides it is \\boxed{\\frac{1}{", null],
  ["I really cannot work this out.", null],
])("the answer in %j is %j", async (reply, extracted) => {
  expect((await score("math", reply, "1")).extracted).toBe(extracted);
});

test.each([
  ["The answer is 5 m.", "5", 1],
  ["So the path is 5 m long.", "5", 1],
  ["So the path is 5 m long.", "5 cm", 0],
  ["So she needs 5 dozen in all.", "5", 0],
  ["The answer is not 5.", "5", 0],
  ["So it comes to $5$, not $7$.", "5", 1],
])("%j against %j scores %i", async (reply, target, value) => {
  expect((await score("math", reply, target)).value).toBe(value);
});

test("an answer that runs out of time is wrong", async () => {
  const scorer = math.create(math.options.parse({ type: "math" }), {
    runInPool: async () => undefined,
  } as unknown as ScorerServices);
  const answer = { input: [], output: "1", targets: ["1"], choices: [], values: {} };
  expect(await scorer(answer, new AbortController().signal)).toMatchObject({
    value: 0,
    reason: expect.stringContaining("1000 ms"),
  });
});

test("a product equals its expansion, and no other polynomial", async () => {
  const small = fc.integer({ min: -50, max: 50 });
  const property = fc.asyncProperty(small, small, small, async (a, b, c) => {
    const product = `(${a}x + ${b}y)\\left(x - ${c}\\right)`;
    const expanded = `${a}x^2 + ${b}xy + ${-a * c}x + ${-b * c}y`;
    expect([await grade(product, expanded), await grade(product, `${expanded} + 10^{-30}`)]).toEqual([1, 0]);
  });
  await fc.assert(property, { seed: 7 });
});

test("no jumble of LaTeX makes a scorer throw", async () => {
  const piece = fc.constantFrom(
    ..."\\frac \\sqrt \\sin \\boxed \\text \\pm \\{ \\} \\\\ { } ( ) [ ] | ^ _ ! , = < - / . % $ 0 9 e x".split(" "),
    " ",
  );
  const jumble = fc.array(piece, { maxLength: 12 }).map((pieces) => pieces.join(""));
  const property = fc.asyncProperty(
    jumble,
    jumble,
    fc.constantFrom("math", "numeric", "choice"),
    async (reply, target, type) => {
      expect([0, 1, null]).toContain((await score(type, reply, target)).value);
    },
  );
  await fc.assert(property, { seed: 7, numRuns: 500 });
});
