import { expect, it } from "vitest";
import { compileJinja } from "../../../../src/domain/models/renderers/jinja/interpreter.ts";
import { JsonText } from "../../../../src/domain/models/renderers/jinja/values.ts";

const x = new JsonText('{"b": [1.0, 1e-7, 12345678901234567890], "2": null, "on": true, "s": "it\'s 北\\n", "e": {}}');

// The right-hand sides are what Jinja 3.1 gives under transformers.
it.each([
  ["{{ true }} {{ 1 > 2 }} {{ none }} [{{ missing }}]", "True False None []"],
  ["{{ x }}", `{'b': [1.0, 1e-07, 12345678901234567890], '2': None, 'on': True, 's': "it's 北\\n", 'e': {}}`],
  ["{{ (1, 'a') }} {{ [x.on] }}", "(1, 'a') [True]"],
  ["{{ x.on | string }} {{ x['2'] | string }} {{ ['a'] | string }}", "True None ['a']"],
  ["{{ 'is ' ~ x.on ~ x['2'] ~ missing }}", "is TrueNone"],
  ["{{ [true, none, 2.0] | join(', ') }}", "True, None, 2.0"],
  ["{% macro show(v) %}{% if true %}{{ v }}{% endif %}{% endmacro %}{{ show(false) }}", "False"],
  ["{% set kept %}{% for v in [] %}{% else %}{{ x.on }}{% endfor %}{% endset %}{{ kept }}", "True"],
  ["{{ '\u001c a\uFEFF' | trim }}", "a\uFEFF"],
  ["[{{ '\\n a \\n'.strip('\\n') }}|{{ '\\n a '.lstrip('\\n') }}|{{ ' a '.rstrip() }}]", "[ a | a | a]"],
  ["{{ x | tojson }}", `{"b": [1.0, 1e-07, 12345678901234567890], "2": null, "on": true, "s": "it's 北\\n", "e": {}}`],
  ["{{ {'b': [1], 'a': {}} | tojson(indent=1, sort_keys=true) }}", '{\n "a": {},\n "b": [\n  1\n ]\n}'],
  ["{{ {'é': [1, 2]} | tojson(separators=(',', ':'), ensure_ascii=true) }}", '{"\\u00e9":[1,2]}'],
  ["{{ range(3) | list }} {{ range(2, -1, -1) | list }} {{ range(2, 0) | list }}", "[0, 1, 2] [2, 1, 0] []"],
])("prints %s as Python does", (template, expected) => {
  expect(compileJinja(template, "2025-03-09")({ x })).toBe(expected);
});
