import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { whyKeyHasNoEffect } from '../../src/server/config/no-effect.ts';
import { SETTINGS } from '../../src/server/config/settings.ts';
import { whyKeyIsRefused } from '../../src/server/config/unsupported.ts';

/** Every key of RabbitMQ 4.2's schemas and its plugins', under what Leveret does with a value that changes something. */
const LIST = new URL('rabbitmq-keys.txt', import.meta.url).pathname;

function verdictOf(key: string) {
  if (SETTINGS.some(({ keys }) => keys?.includes(key))) return 'honoured';
  const refuses = (text: string) => whyKeyIsRefused(key.replaceAll('*', '2'), text, { dataDir: '/data/leveret' });
  return refuses('/elsewhere') || refuses('false') ? 'refused' : 'ignored';
}

test("each of RabbitMQ's keys is honoured, refused or known to be safe to ignore (vitest -u rewrites the list)", async () => {
  const keys = readFileSync(LIST, 'utf8')
    .replace(/^\w+:$/gm, '')
    .trim()
    .split(/\s+/)
    .sort();
  const sections = ['honoured', 'refused', 'ignored'].map((verdict) => {
    const names = keys.filter((key) => verdictOf(key) === verdict).join(' ');
    return `${verdict}:\n${names.replace(/(.{1,118})(?: |$)/g, '  $1\n')}`;
  });
  const ignored = keys.filter((key) => verdictOf(key) === 'ignored');
  expect
    .soft(
      ignored.filter((key) => !whyKeyHasNoEffect(key)),
      'these need a reason',
    )
    .toEqual([]);
  await expect(sections.join('')).toMatchFileSnapshot(LIST);
});
