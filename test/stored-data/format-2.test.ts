// All that the data set of format 2 holds, as clients see it. format-2/contents.ts tells how it got there.
import type { Message } from 'amqplib';
import { describe, expect, test } from 'vitest';
import { StoreCheck } from '../../src/store/check/store.ts';
import { FEATURE_TABLE, FORMAT_FEATURES } from '../../src/store/metadata/format.ts';
import { ALL_KINDS } from '../../src/store/record-kinds.ts';
import { decodeJson } from '../../src/store/records.ts';
import { confirmed, send, take, text } from '../support/messages.ts';
import { MqttClient } from '../support/packet-client.ts';
import { hasPostgres } from '../support/postgres.ts';
import { IN_RUN, JOURNALED, LARGE_EVENT, PLACED_READER, START_MS, STORED_SESSION } from './format-2/contents.ts';
import { allRecords, copiesOf, open, withEngine } from './support.ts';

describe.for(['LMDB', 'PostgreSQL'] as const)('format 2 in %s', (store) => {
  if (store === 'PostgreSQL' && !hasPostgres) return void test.skip('needs PostgreSQL');
  const copy = copiesOf('format-2', store);
  const start = async () => open(await copy(), START_MS + 1000, { mqttPort: 0 });

  // A later feature needs a data set of its own. Only then may it be left out here.
  test('holds every format feature and every kind of record that needs one, and passes the check', async () => {
    const records = await withEngine(await copy(), allRecords);
    const rows = records.filter(({ keyspaceId, key }) => keyspaceId === 0 && key.includes(`${FEATURE_TABLE}:`));
    expect(rows.map(({ payload }) => decodeJson(payload)).sort()).toEqual(Object.keys(FORMAT_FEATURES).sort());
    const absent = ALL_KINDS.filter(({ feature, byte }) => feature && !records.some(({ kind }) => kind === byte));
    expect(absent).toEqual([]);

    const check = new StoreCheck(store, () => expect.fail('a vhost has lost its entry'));
    for (const record of records) await check.add(record.keyspaceId, [record]);
    expect(await check.finish([])).toMatchObject({ findings: [] });
  });

  test('the journal, a fan-out, the stream, the shovels and the states of queues, exchanges and vhosts', async () => {
    const { api, channel, drain, server } = await start();
    const [acked, purged, ...others] = JOURNALED;
    expect([await drain(acked), await drain(purged)]).toEqual([['second'], []]);
    for (const queue of others) expect(await drain(queue)).toEqual(['first', 'second']);
    expect([await drain('reached'), await drain('unreached')]).toEqual([['for all', 'later'], ['for all']]);
    await channel.assertQueue('latecomer');
    await channel.bindQueue('latecomer', 'history', '');
    expect(await drain('latecomer')).toEqual(['remembered']);

    expect(await api.get('/queues/%2F/parked')).toMatchObject({ messages_parked: 1, messages_ready: 0 });
    expect(await drain('paused')).toEqual([]);
    await api.put('/queues/%2F/paused/resume');
    expect(await drain('paused')).toEqual(['held back']);
    expect([await take(channel, 'grouped'), await take(channel, 'grouped')].map(text)).toEqual(['ann 1', 'bob 1']);
    expect(await api.status('DELETE', '/vhosts/protected')).toBe(412);
    await api.put('/users/ann', { password: 'ann', tags: [] });
    await expect.poll(async () => (await channel.checkQueue('watcher')).messageCount).toBe(1);
    for (const name of ['random', 'local', 'modulus', 'history']) {
      await confirmed(channel, name, '', 'routed');
      expect(await drain(name)).toEqual(['routed']);
    }

    const read = async (options: object) => {
      const messages: Message[] = [];
      await channel.prefetch(10);
      await channel.consume('stream', (message) => message && messages.push(message), options);
      await expect.poll(() => messages.map(text).at(-1)).toBe('unacked');
      return messages.map((message) => [message.properties.headers?.['x-stream-offset'], text(message)]);
    };
    const kept = [
      [1, 'small'],
      [2, LARGE_EVENT],
      [3, 'unacked'],
    ];
    expect(await read(PLACED_READER)).toEqual(kept.slice(-1));
    expect(await read({ arguments: { 'x-stream-group': 'billing' } })).toEqual(kept);

    send(channel, 'outbound', ['second', 'third']);
    await expect.poll(() => api.get('/parameters/shovel')).toMatchObject([{ name: 'tap' }]);
    await confirmed(channel, 'amq.direct', 'tapped');
    await expect.poll(async () => (await channel.checkQueue('moved')).messageCount).toBe(3);
    await server.idle();
    expect([await drain('moved'), await drain('outbound')]).toEqual([['first', 'second', 'tapped'], ['third']]);
  });

  test('times, through the corrected clock: a rate limit, the archive, a deduplication key and a schedule', async () => {
    const { api, channel, drain, advanceTo } = await start();
    const expectAt = async (afterMs: number, queue: string, bodies: string[]) => {
      await advanceTo(START_MS + afterMs - 1);
      expect(await drain(queue)).toEqual([]);
      await advanceTo(START_MS + afterMs);
      expect(await drain(queue)).toEqual(bodies);
    };
    expect(await api.get('/exchanges/%2F/later')).toMatchObject({ messages_delayed: IN_RUN.length });
    await confirmed(channel, 'later', '', '', { headers: { 'x-delay-cancel': '200' } });
    await expectAt(30_000, 'limited', ['beyond it']);
    await expectAt(40_000, 'later', ['in the intake']);
    await expectAt(60_000, 'later', ['0']);
    await advanceTo(START_MS + 61_000);
    expect(await drain('later')).toEqual(IN_RUN.filter((id) => !['0', '7', '200'].includes(id)));

    for (const afterMs of [89_999, 90_000]) {
      await advanceTo(START_MS + afterMs);
      await confirmed(channel, 'once', '', `after ${afterMs}`, { headers: { 'x-deduplication-header': 'seen' } });
    }
    expect(await drain('once')).toEqual(['first', 'after 90000']);
    await expectAt(Date.parse('2027-01-15T09:30+01:00') - START_MS, 'schedules', ['report']);
  });

  test('MQTT sessions with their open exchanges and wills, and a retained message', async () => {
    const { server, advanceTo } = await start();
    const port = Number(new URL(server.protocolUrls.mqttUrl as string).port);
    await advanceTo(START_MS + 30_000);
    const [sensor, display] = await Promise.all(
      ['sensor', 'display'].map((clientId) => MqttClient.connect(port, { clientId, ...STORED_SESSION })),
    );
    expect([sensor.connack.sessionPresent, display.connack.sessionPresent]).toEqual([true, true]);
    await sensor.publish('barn/heat', '18', { qos: 2, messageId: 2, dup: true });
    await sensor.publish('barn/heat', '19');
    const packets = [await display.next(), await display.next(), await display.next()];
    expect(packets.filter(({ qos }) => qos === 2)).toMatchObject([
      { payload: Buffer.from('18'), messageId: 1, dup: true },
    ]);
    expect(packets.filter(({ qos }) => qos === 1).map(({ payload }) => String(payload))).toEqual(['gone', '19']);

    await sensor.subscribe('field/#');
    const properties = { contentType: 'text/plain', userProperties: { unit: ['C', 'Celsius'] } };
    expect(await sensor.next()).toMatchObject({ topic: 'field/heat', payload: Buffer.from('12'), properties });
  });
});
