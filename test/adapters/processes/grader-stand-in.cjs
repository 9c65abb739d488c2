// Does what each sample's `output` says.
const answer = (id, fields) => console.log(JSON.stringify({ id, ...fields }));
const acts = {
  pid: (id) => answer(id, { score: 1, reason: String(process.pid) }),
  env: (id) => answer(id, { score: true, reason: JSON.stringify(process.env) }),
  chatty: (id) => console.log("loading\n0") || answer(id, { score: 0.5 }),
  abstain: (id) => answer(id, { score: null }),
  seven: (id) => answer(id, { score: 7 }),
  words: (id) => answer(id, { score: "high" }),
  stale: (id) => answer(id - 1, { score: 1 }),
  flood: () => process.stdout.write("x".repeat(2 ** 21)),
  hang: () => setInterval(() => {}, 1000),
  crash: () => {
    throw new Error(`division by zero ${process.env.GRADER_KEY}`);
  },
};
require("node:readline")
  .createInterface({ input: process.stdin })
  .on("line", (line) => {
    const { id, output } = JSON.parse(line);
    acts[output](id);
  });
