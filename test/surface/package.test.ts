// Through the built package's own name, as a user's program sees it.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { output, ROOT, run } from '../support/commands.ts';
import { expectPinned } from './pinned.ts';

const LOOK_AT_THE_PACKAGE = `
  import { createRequire } from 'node:module';
  const require = createRequire(process.cwd() + '/');
  const membersOf = (object) =>
    object === Object.prototype ? [] : [...Object.getOwnPropertyNames(object), ...membersOf(Object.getPrototypeOf(object))];
  const publicOf = (object) => membersOf(object).filter((name) => name !== 'constructor');
  const optionsOf = (call) => call({ unknown: 1 }).catch(({ message }) => message.split('it has ')[1].split(', '));

  const [main, testing] = [await import('leveret'), await import('leveret/testing')];
  const [embedded, broker] = [await main.startBroker({ port: 0 }), await testing.startTestBroker()];
  console.log(JSON.stringify([
    ["import 'leveret'", Object.keys(main)],
    ["import 'leveret/testing'", Object.keys(testing)],
    ["require('leveret')", Object.keys(require('leveret'))],
    ["require('leveret/testing')", Object.keys(require('leveret/testing'))],
    ['options of startBroker', await optionsOf(main.startBroker)],
    ['options of startTestBroker', await optionsOf(testing.startTestBroker)],
    ['options of messages', await optionsOf((options) => broker.messages('q', options))],
    ['options of waitForMessage', await optionsOf((options) => broker.waitForMessage('q', options))],
    ['an embedded broker', publicOf(embedded)],
    ['a test broker', publicOf(broker)],
    ['its clock', publicOf(broker.clock)],
  ]));
  await Promise.all([embedded.close(), broker.close()]);`;

function typesIn(file: string): string[] {
  const exported = readFileSync(ROOT + file, 'utf8').matchAll(/^export (?:type \{(.*)\}|(?:interface|type) (\w+))/gm);
  return [...exported].flatMap(([, list, name]) => name ?? list.match(/\w+/g));
}

test('the package keeps its entry points, exports, options and methods', async () => {
  const { exports, bin } = JSON.parse(readFileSync(`${ROOT}package.json`, 'utf8'));
  const seen = await output(process.execPath, ['--input-type=module', '-e', LOOK_AT_THE_PACKAGE], { cwd: ROOT });
  expectPinned('package.txt', [
    ['entry points', Object.keys(exports)],
    ['commands', Object.keys(bin)],
    ["types of 'leveret'", typesIn('dist/index.d.ts')],
    ["types of 'leveret/testing'", typesIn('dist/testing/index.d.ts')],
    ...JSON.parse(seen),
  ]);
});

test('a program written for the types of the first release still compiles', async () => {
  const compiled = await run(`${ROOT}node_modules/.bin/tsc`, ['-p', `${ROOT}test/surface/pinned`]);
  expect(compiled).toMatchObject({ code: 0, stdout: '' });
});
