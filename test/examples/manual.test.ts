// Runs the code that the README and the manual show, and follows their links.
import { execFile } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { startBroker } from '../../src/index.ts';

const ROOT = join(import.meta.dirname, '../..');
const MANUAL = readdirSync(join(ROOT, 'docs'), { recursive: true, encoding: 'utf8' })
  .filter((name) => name.endsWith('.md'))
  .map((name) => join('docs', name));
const PAGES = ['README.md', 'CHANGELOG.md', ...MANUAL];

const read = (page: string) => readFileSync(join(ROOT, page), 'utf8');
const captures = (text: string, pattern: RegExp) => [...text.matchAll(pattern)].map((match) => match[1]);
const proseOf = (page: string) => read(page).replace(/^```.*?^```/gms, '');
const codeOf = (page: string) => captures(read(page), /^```js\n(.*?)^```/gms).join('');
const linksOf = (page: string) => captures(proseOf(page), /\]\((?!https?:)([^)]+)\)/g);

function anchorsOf(page: string) {
  return captures(proseOf(page), /^#+ (.*)/gm).map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

/** From the root, `leveret` resolves to this checkout's build. */
async function run(code: string) {
  const args = ['--input-type=module', '--eval', code];
  return (await promisify(execFile)(process.execPath, args, { cwd: ROOT, timeout: 20_000 })).stdout;
}

async function freshBrokerUrl() {
  const broker = await startBroker({ port: 0 });
  onTestFinished(() => broker.close());
  return broker.url;
}

test('the client in the README gets its message back', async () => {
  const code = codeOf('README.md').replace('amqp://127.0.0.1', await freshBrokerUrl());
  expect(await run(code)).toBe('two coffees\n');
});

test('the test in the manual passes', async () => {
  expect(await run(codeOf('docs/testing.md'))).toMatch(/\bpass 1\b/);
});

const FRAGMENT_PAGES = MANUAL.filter((page) => /^await channel\./.test(codeOf(page)));

test('one broker accepts all that the pages declare and publish, as a reader tries them in turn', async () => {
  const url = await freshBrokerUrl();
  const fragments = FRAGMENT_PAGES.map(
    (page) => `{
      const channel = await connection.createConfirmChannel();
      ${codeOf(page)}
      await channel.waitForConfirms();
      console.log('${page}');
    }`,
  );
  const output = await run(`
    ${codeOf('README.md').replace('amqp://127.0.0.1', url).replace('await connection.close();', '')}
    const body = Buffer.from('a carrot');
    ${fragments.join('\n')}
    await connection.close();`);
  expect(output.trimEnd().split('\n')).toEqual(['two coffees', ...FRAGMENT_PAGES]);
});

test.for(PAGES)('every link in %s leads to a file and a heading', (page) => {
  const broken = linksOf(page).filter((link) => {
    const [file, anchor] = link.split('#');
    const target = file ? join(dirname(page), file) : page;
    return !existsSync(join(ROOT, target)) || (anchor && !anchorsOf(target).includes(anchor));
  });
  expect(broken).toEqual([]);
});

test.for(PAGES)('every path of the repository that %s names exists', (page) => {
  const paths = captures(proseOf(page), /`((?:src|test|scripts|docker)\/[\w./-]*)`/g);
  expect(paths.filter((path) => !existsSync(join(ROOT, path)))).toEqual([]);
});

test('the README lists every page', () => {
  expect(linksOf('README.md')).toEqual(expect.arrayContaining(MANUAL));
});
