import { dirname } from "node:path/posix";
import { cruise, format } from "dependency-cruiser";
import config from "../.dependency-cruiser.cjs";

const { output: result } = await cruise(["src"], { ...config.options, ruleSet: config, validate: true });
const { output: report, exitCode } = await format(result, { outputType: "err-long" });
console.log(report);

// Under a TypeScript version that it does not support, dependency-cruiser reads nothing and reports success.
const checkedNothing = !result.modules.some(({ source }) => /^src\/.*\.ts$/.test(source));
if (checkedNothing) console.error("No module was checked. Does dependency-cruiser support this TypeScript version?");

// Once for the topics, such as src/app/training with all that is in it, and once for every folder by itself.
const cycles = [(file) => dirname(file).split("/", 3).join("/"), dirname].flatMap(folderCycles);
for (const cycle of new Set(cycles)) console.error(`These folders import each other: ${cycle}`);

process.exitCode = checkedNothing || cycles.length > 0 || exitCode > 0 ? 1 : 0;

/** The import cycles among the folders of src/app, each as a text that names a file for every import in it. */
function folderCycles(folderOf) {
  const imports = new Map();
  for (const { source, dependencies } of result.modules.filter((each) => each.source.startsWith("src/app/"))) {
    const from = folderOf(source);
    if (!imports.has(from)) imports.set(from, new Map());
    for (const { resolved } of dependencies) {
      if (resolved.startsWith("src/app/") && folderOf(resolved) !== from)
        imports.get(from).set(folderOf(resolved), source);
    }
  }
  const [found, checked] = [[], new Set()];
  function visit(folder, path) {
    const start = path.findIndex(([each]) => each === folder);
    if (start >= 0) found.push([...path.slice(start).map(([, file]) => file), folder].join(" -> "));
    if (start >= 0 || checked.has(folder)) return;
    for (const [next, file] of imports.get(folder) ?? []) visit(next, [...path, [folder, file]]);
    checked.add(folder);
  }
  for (const folder of imports.keys()) visit(folder, []);
  return found;
}
