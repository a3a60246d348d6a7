// The two lists beside this file name every command of RabbitMQ 4.2's tools, and every route of its management plugin.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { createProgram } from '../../src/cli/ctl/program.ts';
import { UNSUPPORTED_COMMANDS } from '../../src/cli/ctl/unsupported.ts';
import { ROUTES } from '../../src/management/resources/index.ts';
import { brokerWith } from './support.ts';

const read = (file: string) => readFileSync(new URL(file, import.meta.url), 'utf8');
const listed = (file: string) => read(file).trim().split(/\s+/);

test("each of RabbitMQ's commands is known", () => {
  const known = ['help', ...createProgram().commands.map((command) => command.name())];
  expect(listed('commands.txt').filter((name) => !known.includes(name))).toEqual([]);
});

test("each of RabbitMQ's routes is known", () => {
  const patterns = ROUTES.map(({ path }) => new RegExp(`^${path.replace(/:\w+/g, '[^/]+')}$`));
  const missing = listed('routes.txt').filter((path) => !patterns.some((one) => one.test(path.replace(':dtype', 'q'))));
  expect(missing).toEqual([]);
});

test('what is refused says why, and is in the table of exceptions', async () => {
  const { api, ctl } = await brokerWith();
  const page = read('../../docs/compatibility.md');
  expect(UNSUPPORTED_COMMANDS.map(({ usage }) => usage).filter((name) => !page.includes(`\`${name}\``))).toEqual([]);
  await expect(ctl('join_cluster --ram rabbit@other')).rejects.toThrow('sharing a PostgreSQL database');
  expect(await api.send('GET', '/queues/quorum/%2F/q/status')).toMatchObject({
    status: 400,
    body: { error: 'not_supported', reason: expect.stringContaining('Raft') },
  });
});
