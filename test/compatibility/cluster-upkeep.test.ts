import { connect } from 'amqplib';
import { expect, onTestFinished, test, vi } from 'vitest';
import { launch } from '../../src/server/launch.ts';
import { folderWith } from '../support/folders.ts';
import { reservePort } from '../support/ports.ts';
import { hasPostgres, startPostgres } from '../support/postgres.ts';
import { ctl } from './support.ts';

test.skipIf(!hasPostgres)('a node of a cluster is rebalanced, suspended, drained, reset and revived', async () => {
  const postgres = await startPostgres();
  onTestFinished(() => postgres.dispose());
  async function start(nodeName: string) {
    const dataDir = folderWith();
    const server = await launch({
      host: '127.0.0.1',
      port: await reservePort(),
      store: postgres.url(),
      nodeName,
      dataDir,
      controlSocket: true,
    });
    onTestFinished(() => server.close());
    return {
      ctl: (words: string) => ctl(`--data-dir ${dataDir} ${words}`),
      open: async () => (await connect(server.url)).on('error', () => undefined).createConfirmChannel(),
    };
  }
  const a = await start('a');
  for (const name of ['x', 'y', 'z']) await a.ctl(`add_vhost ${name}`);
  await expect(a.ctl('stop_app').then(() => a.ctl('reset'))).rejects.toThrow('no other node runs');
  await a.ctl('start_app');
  const b = await start('b');
  await vi.waitFor(async () => expect(await a.ctl('-s rebalance all --vhost-pattern ^$')).toBe('a\t4\nb\t0\n'), 30_000);
  expect(await a.ctl('-s rebalance all')).toBe('a\t2\nb\t2\n');

  const early = await a.open();
  await a.ctl('suspend_listeners');
  await expect(a.open()).rejects.toThrow();
  await (await b.open()).assertQueue('q');
  early.sendToQueue('q', Buffer.from('kept'), { persistent: true });
  await early.waitForConfirms();
  await a.ctl('resume_listeners');
  await a.open();

  await a.ctl('drain');
  await expect(a.open()).rejects.toThrow('ECONNREFUSED');
  expect(await (await b.open()).checkQueue('q')).toMatchObject({ messageCount: 1 });
  expect(await a.ctl('reset')).toContain("The cluster's data stays");
  await a.ctl('revive');
  await vi.waitFor(
    async () => expect(await (await a.open()).checkQueue('q')).toMatchObject({ messageCount: 1 }),
    10_000,
  );
});
