import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { GENERATED, withTables } from "../scripts/docs.ts";

const ROOT = join(import.meta.dirname, "..");
const read = (path) => readFileSync(join(ROOT, path), "utf8");
const exists = (path) => existsSync(join(ROOT, path));
const filesIn = (folder, options) => readdirSync(join(ROOT, folder), options).map((name) => join(folder, name));
const captures = (text, pattern) => Array.from(text.matchAll(pattern), (match) => match[1]);

const MANUAL = filesIn("docs", { recursive: true }).filter((path) => path.endsWith(".md"));
const EXAMPLES = filesIn("examples", { recursive: true }).filter((path) => path.endsWith("README.md"));
const PAGES = ["README.md", "CHANGELOG.md", ...MANUAL, ...EXAMPLES];

const proseOf = (page) => read(page).replace(/^```.*?^```/gms, "");

/** The anchors that GitHub makes from a page's headings. */
function anchorsOf(page) {
  const headings = captures(proseOf(page), /^#+ (.+)$/gm).map((heading) => heading.toLowerCase());
  return headings.map((heading) => heading.replace(/[^\p{L}\p{N} _-]/gu, "").replaceAll(" ", "-"));
}

function linksOf(page) {
  return captures(proseOf(page), /\]\((?!https?:)([^)\s]+)\)/g).map((link) => {
    const [file, anchor] = link.split("#");
    return { page, link, anchor, target: file ? join(dirname(page), file) : page };
  });
}

test("every relative link leads to a file, and to a heading if it names one", () => {
  const links = PAGES.flatMap(linksOf);
  const broken = links.filter(
    ({ target, anchor }) => !exists(target) || (anchor && !anchorsOf(target).includes(anchor)),
  );
  expect(links).not.toEqual([]);
  expect(broken).toEqual([]);
});

test("every path of this repository that a page names exists", () => {
  const pattern = /(?<![\w./-])((?:src|test|bench|scripts|config|examples|templates|\.ci)\/[\w./-]*[\w/])/g;
  // These paths do not exist until the reader follows a guide: a new source file, or a command's output.
  const made = /(\/\/ New file:|\) >) \S+/g;
  // Held-out metrics have names such as test/nll.
  const isMetric = (path) => /^test\/[\w/]*\w$/.test(path) && !exists(path.split("/", 2).join("/"));
  const named = PAGES.flatMap((page) =>
    captures(read(page).replace(made, ""), pattern).map((path) => ({ page, path })),
  );
  expect(named).not.toEqual([]);
  expect(named.filter(({ path }) => !exists(path) && !isMetric(path))).toEqual([]);
});

test("the index lists every page of the manual", () => {
  const listed = ["docs/README.md", ...linksOf("docs/README.md").map(({ target }) => target)];
  expect(MANUAL.filter((page) => !listed.includes(page))).toEqual([]);
});

test.for(Object.entries(GENERATED))("the tables in %s are current (if not, `npm run docs`)", ([page, tables]) => {
  expect(read(page)).toBe(withTables(read(page), tables()));
});

test("every page of the manual that the code or a config names exists", () => {
  const files = ["src", "bench", "config", "templates", "examples"]
    .flatMap((folder) => filesIn(folder, { recursive: true }))
    .filter((path) => /\.(ts|yaml|md)$/.test(path));
  const named = [...files, "docker-compose.yml"].flatMap((file) =>
    captures(read(file), /\b(docs\/[\w/-]+\.md)/g).map((page) => ({ file, page })),
  );
  expect(named).not.toEqual([]);
  expect(named.filter(({ page }) => !exists(page))).toEqual([]);
});

test("the npm package includes the manual", () => {
  expect(JSON.parse(read("package.json")).files).toContain("docs");
});

// Padding makes every row as wide as the widest, which is unreadable in an editor. biome.json turns it off.
test("no table is padded with spaces", () => {
  expect(PAGES.filter((page) => /^\|.* {2}/m.test(proseOf(page)))).toEqual([]);
});
