import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { addon } from '../src/addon.js';
import { root } from './support.mjs';

const read = (file) => readFileSync(join(root, file), 'utf8');

for (const [folder, reference, extension] of [
  ['node/src', /'(\.[./\w-]+)\.js'/g, '.js'],
  ['bindings/node/src', /\bcrate::(\w+)/g, '.rs'],
]) {
  test(`${folder} has no import cycle, even of types`, () => {
    function visit(file, path) {
      assert(!path.includes(file), [...path, file].join(' -> '));
      for (const [, name] of read(file).matchAll(reference)) {
        visit(join(dirname(file), name + extension), [...path, file]);
      }
    }
    const files = readdirSync(join(root, folder), { recursive: true });
    const sources = files.filter((file) => file.endsWith(extension));
    assert(sources.length > 0);
    for (const file of sources) visit(join(folder, file), []);
  });
}

for (const [name, file] of [
  ['tslock', 'node/types/index.d.ts'],
  ['tslock/compat', 'node/types/compat.d.ts'],
  ['tslock/testing', 'node/types/testing.d.ts'],
  ['tslock/node-cron', 'node/types/node-cron.d.ts'],
  ['tslock/nest', 'node/types/nest.d.ts'],
  ['tslock/otel', 'node/types/otel.d.ts'],
]) {
  test(`${name} exports what its types declare`, async () => {
    const declarations = read(file).matchAll(
      /^export (?:abstract )?(?:class|const|function) (\w+)/gm,
    );
    const declared = new Set([...declarations].map(([, key]) => key));
    assert.deepEqual(new Set(Object.keys((await import(name)).default)), declared);
  });
}

test("the types and the docs list the core's options", () => {
  const types = read('node/types/index.d.ts');
  function declared(name) {
    const [body] = types.match(new RegExp(`^export interface ${name} .*?^}`, 'ms'));
    const fields = [...body.matchAll(/^ {2}(\w+)\?: (\S+)/gm)];
    return new Set(fields.map(([, field, type]) => `${field}: ${type}`));
  }
  const typeOf = {
    duration: 'Duration',
    count: 'number',
    flag: 'boolean',
    text: 'string',
    time: 'Date',
  };
  const [forAll, forTasks] = [new Set(['signal: AbortSignal']), new Set()];
  for (const { name, kind, tasksOnly } of addon.optionTable()) {
    (tasksOnly ? forTasks : forAll).add(
      `${name}: ${name === 'onLost' ? "'continue'" : typeOf[kind]}`,
    );
    assert(read('docs/node.md').includes(`\`${name}\``), `docs/node.md lacks ${name}`);
  }
  assert.deepEqual(declared('LockOptions'), forAll);
  assert.deepEqual(declared('TaskOptions'), forTasks);
});
