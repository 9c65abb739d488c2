import { expect, test } from "vitest";
import type { Grader } from "../../src/ports/graders.ts";

/** The grader acts as test/adapters/processes/grader-stand-in.cjs does. */
export function graderContract(open: () => Grader) {
  test("each sample gets its own grade, and a crash spoils only one", async () => {
    const grader = open();
    const grades = await Promise.all(["chatty", "crash", "pid", "abstain"].map((output) => grader.grade({ output })));
    expect(grades.map(({ score }) => score)).toEqual([0.5, null, 1, null]);
    expect(grades[1].reason).toContain("division by zero");
    expect(grades[3].reason).toContain("gave no score");
  });

  test("an abort rejects with its reason, and closing ends what is under way", async () => {
    const grader = open();
    const stop = new AbortController();
    const aborted = expect(grader.grade({ output: "hang" }, stop.signal)).rejects.toThrow("enough");
    await grader.grade({ output: "pid" });
    stop.abort(new Error("enough"));
    await aborted;
    await Promise.all([expect(grader.grade({ output: "hang" })).rejects.toThrow(), grader.close()]);
  });
}
