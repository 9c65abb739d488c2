const DRIVING = "^src/adapters/(cli|client|http|web|tinker/server)/";
/** The messages that our Tinker client and our Tinker server share. */
const TINKER_WIRE = "^src/adapters/tinker/wire/";
/** Markup and charts, which the reports and the web page share. */
const DRAWING = "^src/adapters/drawing/";
/** Eval results as drawings, which they share too. */
const SCORECARDS = "^src/adapters/scorecards/";
/** The outbound HTTP client and the helpers for child processes, which any driven adapter may use. */
const SHARED = "^src/adapters/shared/";
/** The API client sends its requests through the shared HTTP client too. */
const HTTP_CLIENT = "^src/adapters/shared/http-client\\.ts$";
/** Runs in a browser, from a bundle that holds its packages and the demo's files. */
const WEB_PAGE = "^src/adapters/web/";
/** The typed API client without its Node entry point. The web page shares it. */
const PORTABLE_CLIENT = "^src/adapters/client/(?!client\\.ts$)";
/** The ports' contract suites, which run in the user's own vitest. */
const CONTRACT_SUITES = "^src/testing/contracts/";
const MODULE_API = "^src/module-api\\.ts$";
const COMPOSITION_ROOT = "^src/app/composition/";
const ENGINE_PROCESS_ROOT = "^src/adapters/engine/process/child\\.ts$";
const ENTRY_POINTS = "^src/((main|private-server|service|library)\\.ts$|lifecycle/)";

/** Libraries that only compute. */
const PURE_PACKAGES = "node_modules/(zod|yaml|franc|@huggingface/jinja|@exodus/bytes)/";

const rule = (name, comment, from, to) => ({ name, comment, severity: "error", from, to });

module.exports = {
  forbidden: [
    rule(
      "domain-is-pure",
      "The domain does no I/O: it imports only itself and libraries that compute.",
      { path: "^src/domain/" },
      { pathNot: ["^src/domain/", PURE_PACKAGES] },
    ),
    rule(
      "ports-import-the-domain",
      "A port is written in the domain's terms.",
      { path: "^src/ports/" },
      { pathNot: "^src/(domain|ports)/" },
    ),
    rule(
      "app-uses-ports",
      "Use cases reach adapters through ports, which the composition root binds.",
      { path: "^src/app/", pathNot: COMPOSITION_ROOT },
      { path: "^src/", pathNot: "^src/(domain|ports|app)/" },
    ),
    rule(
      "driving-adapters-call-use-cases",
      "Only the composition root names a driven adapter.",
      { path: [DRIVING, ENTRY_POINTS] },
      { path: "^src/adapters/", pathNot: [DRIVING, HTTP_CLIENT, TINKER_WIRE, DRAWING, SCORECARDS] },
    ),
    rule(
      "tinker-ends-meet-at-the-wire",
      "The Tinker client and server share the wire module, which knows neither.",
      { path: "^src/adapters/tinker/([^/]+)/" },
      { path: "^src/adapters/tinker/", pathNot: [TINKER_WIRE, "^src/adapters/tinker/$1/"] },
    ),
    rule(
      "driven-adapters-stand-alone",
      "A driven adapter knows the ports and the domain, and neither the use cases nor another adapter.",
      { path: "^src/adapters/([^/]+)", pathNot: [DRIVING, ENGINE_PROCESS_ROOT] },
      { path: "^src/", pathNot: ["^src/(domain|ports)/", "^src/adapters/$1/", DRAWING, SCORECARDS, SHARED] },
    ),
    rule(
      "drawing-is-portable",
      "Drawing also runs in a browser, so it imports only itself and the domain.",
      { path: DRAWING },
      { pathNot: [DRAWING, "^src/domain/"] },
    ),
    rule(
      "page-uses-the-api",
      "The page reaches the service over HTTP. It shares the client, drawing and the domain, and otherwise only types.",
      { path: WEB_PAGE },
      {
        path: "^src/",
        pathNot: [WEB_PAGE, PORTABLE_CLIENT, DRAWING, SCORECARDS, "^src/domain/"],
        dependencyTypesNot: ["type-only"],
      },
    ),
    rule(
      "client-is-portable",
      "The client also runs in a browser, so only client.ts may use Node's modules or undici.",
      { path: PORTABLE_CLIENT },
      { pathNot: [PORTABLE_CLIENT, "^src/domain/", "node_modules/eventsource-parser/"] },
    ),
    rule(
      "page-is-only-served",
      "The service sends the built page, and runs none of its code.",
      { pathNot: WEB_PAGE },
      { path: WEB_PAGE },
    ),
    rule(
      "scorecards-are-portable",
      "They also run in a browser, so they import only drawing and the domain.",
      { path: SCORECARDS },
      { pathNot: [SCORECARDS, DRAWING, "^src/domain/"] },
    ),
    rule(
      "exports-leave-the-service-out",
      "Importing the package loads the client and the domain, and nothing else of ours.",
      { path: MODULE_API },
      { path: "^src/", pathNot: ["^src/(domain|ports|adapters/client)/", MODULE_API, HTTP_CLIENT], reachable: true },
    ),
    rule(
      "service-loads-on-request",
      "The package loads the service only when startService is called.",
      { path: "^src/index\\.ts$" },
      { pathNot: MODULE_API, dependencyTypesNot: ["dynamic-import", "type-only"] },
    ),
    rule(
      "testing-stands-on-the-ports",
      "The mocks and contract suites know the ports and the domain, and of the packages only vitest.",
      { path: "^src/testing/" },
      { pathNot: ["^src/(domain|ports|testing)/", SHARED, "node_modules/vitest/"], dependencyTypesNot: ["core"] },
    ),
    rule(
      "product-needs-no-vitest",
      "The product imports nothing of src/testing.",
      { path: "^src/", pathNot: "^src/testing/" },
      { path: "^src/testing/" },
    ),
    rule(
      "mocks-need-no-vitest",
      "The contract suites are loaded only on request.",
      { path: "^src/testing/", pathNot: CONTRACT_SUITES },
      { path: CONTRACT_SUITES, dependencyTypesNot: ["dynamic-import", "type-import"] },
    ),
    rule("no-cycles", "Move what both modules need into a third.", {}, { circular: true }),
    rule("no-unresolved", "An import that cannot be followed cannot be checked.", {}, { couldNotResolve: true }),
    rule(
      "no-dev-dependencies",
      "Users do not install these.",
      { path: "^src/", pathNot: [WEB_PAGE, CONTRACT_SUITES] },
      { dependencyTypes: ["npm-dev", "npm-no-pkg"], pathNot: "node_modules/@types/" },
    ),
  ],
  options: {
    doNotFollow: { path: "node_modules" },
    // Counts type-only imports too.
    tsPreCompilationDeps: true,
    enhancedResolveOptions: { exportsFields: ["exports"], conditionNames: ["import", "require", "node", "default"] },
  },
};
