import { describe, expect } from 'vitest';
import { numbered } from '../support/messages.ts';
import { channelError } from '../support/refusals.ts';
import { leveretTest as test } from '../support/target.ts';
import { append, FIRST, range, reader, STREAM, streamWith, TRACKED } from './support.ts';

const billing = { consumerTag: 'billing' };
const GROUP = { ...FIRST, 'x-stream-group': 'workers' };

describe('a tracked consumer', () => {
  test('resumes after the last offset up to which it has acked everything', async ({ broker }) => {
    const stream = await streamWith(broker, numbered(5));
    const first = await reader(broker, stream, TRACKED, billing);
    await first.ack(0, 1, 3);
    await first.channel.close();
    await append(broker, stream, ['5']);
    const second = await reader(broker, stream, TRACKED, billing);
    expect(await second.offsets()).toEqual([2, 3, 4, 5]);
    expect((await second.messages()).map(({ fields }) => fields.redelivered)).toEqual([true, true, true, false]);

    await second.ack(2, 3);
    await broker.restart();
    expect(await (await reader(broker, stream, TRACKED, billing)).offsets()).toEqual([4, 5]);
    expect(await (await reader(broker, stream, TRACKED, { consumerTag: 'other' })).offsets()).toEqual(range(0, 6));
    expect(await (await reader(broker, stream, FIRST, billing)).offsets()).toEqual(range(0, 6));
  });

  test('misses nothing that came after its first start, though it never acked', async ({ broker }) => {
    const stream = await streamWith(broker, numbered(2));
    const fromNext = { 'x-stream-automatic-offset-tracking': 'true' };
    await reader(broker, stream, fromNext, billing);
    await broker.restart();
    await append(broker, stream, ['2']);
    expect(await (await reader(broker, stream, fromNext, billing)).offsets()).toEqual([2]);
  });

  test('gets a requeued message again, and moves past a rejected one', async ({ broker }) => {
    const stream = await streamWith(broker, numbered(2));
    const { channel, at, offsets } = await reader(broker, stream, TRACKED, billing);
    channel.reject(await at(0), false);
    channel.nack(await at(1));
    expect(await offsets()).toEqual([0, 1, 1]);
    await channel.close();
    expect(await (await reader(broker, stream, TRACKED, billing)).offsets()).toEqual([1]);
  });

  test('is moved on by acks that follow its cancel', async ({ broker }) => {
    const stream = await streamWith(broker, numbered(3));
    const first = await reader(broker, stream, TRACKED, billing);
    await first.offsets();
    await first.channel.cancel('billing');
    await first.ack(0);
    await first.channel.close();
    expect(await (await reader(broker, stream, TRACKED, billing)).offsets()).toEqual([1, 2]);
  });

  test('that is back before its old connection has gone is not set back by it', async ({ broker }) => {
    const stream = await streamWith(broker, numbered(4));
    const stale = await reader(broker, stream, TRACKED, billing);
    await stale.ack(0);
    const fresh = await reader(broker, stream, TRACKED, billing);
    expect(await fresh.offsets()).toEqual([1, 2, 3]);
    await fresh.ack(1, 2);
    await fresh.channel.close();
    await stale.channel.close();
    expect(await (await reader(broker, stream, TRACKED, billing)).offsets()).toEqual([3]);
  });

  test('moves past what its filter leaves out', async ({ broker }) => {
    const stream = await streamWith(broker, numbered(3));
    const filtered = await reader(broker, stream, { ...TRACKED, 'x-stream-filter': 'eu' }, billing);
    expect(await filtered.offsets()).toEqual([]);
    await filtered.channel.close();
    await append(broker, stream, ['3']);
    expect(await (await reader(broker, stream, TRACKED, billing)).offsets()).toEqual([3]);
  });

  test('needs a tag of its own', async ({ broker, channel }) => {
    const stream = await broker.queue(STREAM);
    await channel.prefetch(1);
    expect(await broker.refusal((on) => on.consume(stream, () => {}, { arguments: TRACKED }), channel)).toEqual(
      channelError(406, 'basic.consume', `cannot read from stream '${stream}': offset tracking needs a consumer tag…`),
    );
  });
});

describe('a group', () => {
  test('gives each message to one member, and all of them to another group', async ({ broker }) => {
    const stream = await streamWith(broker, []);
    const [a, b] = [await reader(broker, stream, GROUP), await reader(broker, stream, GROUP)];
    const other = await reader(broker, stream, { 'x-stream-group': 'auditors' });
    await append(broker, stream, numbered(6));
    expect([await a.offsets(), await b.offsets(), await other.offsets()]).toEqual([[0, 2, 4], [1, 3, 5], range(0, 6)]);
  });

  test('gives what a member leaves unacked to another, before anything newer', async ({ broker }) => {
    const stream = await streamWith(broker, numbered(6));
    const leaving = await reader(broker, stream, GROUP, { prefetch: 3 });
    const staying = await reader(broker, stream, GROUP, { prefetch: 2 });
    await leaving.channel.cancel(leaving.consumerTag);
    await leaving.ack(1);
    await leaving.channel.close();
    await staying.ack(3, 4);
    expect(await staying.offsets()).toEqual([3, 4, 0, 2]);
    expect((await staying.at(2)).fields.redelivered).toBe(true);
  });

  test('gives it to a member that is idle at the end, or to the next that joins', async ({ broker }) => {
    const stream = await streamWith(broker, numbered(3));
    const [first, idle] = [await reader(broker, stream, GROUP), await reader(broker, stream, GROUP)];
    await first.ack(1);
    await first.channel.close();
    expect(await idle.offsets()).toEqual([0, 2]);
    await idle.ack(2);
    await idle.channel.close();
    expect(await (await reader(broker, stream, GROUP)).offsets()).toEqual([0]);
  });

  test('takes back what a member holds beyond the consumer timeout', async ({ broker }) => {
    const stream = await streamWith(broker, ['slow'], { 'x-consumer-timeout': 5000 });
    const stuck = await reader(broker, stream, GROUP);
    const helper = await reader(broker, stream, GROUP);
    expect((await broker.refusal(() => broker.advance(5000), stuck.channel))?.text).toContain('timed out');
    expect(await helper.bodies()).toEqual(['slow']);
  });

  test('resumes after a restart at its oldest unacked message', async ({ broker }) => {
    const stream = await streamWith(broker, numbered(4));
    await (await reader(broker, stream, GROUP)).ack(0, 1);
    await broker.restart();
    expect(await (await reader(broker, stream, { 'x-stream-group': 'workers' })).offsets()).toEqual([2, 3]);
  });

  test('refuses a member with another filter', async ({ broker, channel }) => {
    const stream = await broker.queue(STREAM);
    await reader(broker, stream, { ...GROUP, 'x-stream-filter': ['eu', 'us'] });
    await reader(broker, stream, { ...GROUP, 'x-stream-filter': ['us', 'eu'] });
    await channel.prefetch(1);
    const refusal = await broker.refusal((on) => on.consume(stream, () => {}, { arguments: GROUP }), channel);
    expect(refusal?.text).toContain("the other members of the group 'workers' have a different filter");
  });
});

describe('retention', () => {
  test('drops each message at its age, from an idle stream too, and offsets go on', async ({ broker }) => {
    const stream = await streamWith(broker, numbered(3), { 'x-max-age': '1m' });
    await broker.advance(10_000);
    await append(broker, stream, ['3']);
    await broker.approach(50_000);
    expect(await broker.count(stream)).toBe(4);
    await broker.cross();
    expect(await (await reader(broker, stream)).offsets()).toEqual([3]);
    await broker.restart({ downtimeMs: 10_000 });
    expect(await broker.count(stream)).toBe(0);
    await append(broker, stream, ['4']);
    expect(await (await reader(broker, stream, { 'x-stream-offset': 1 })).offsets()).toEqual([4]);
  });

  test('keeps the newest messages that fit, and the newest one whatever its size', async ({ broker }) => {
    const stream = await streamWith(broker, Array(500).fill('x'.repeat(1000)), { 'x-max-length-bytes': 11_000 });
    expect(await (await reader(broker, stream)).offsets()).toEqual(range(490, 500));
    await append(broker, stream, ['x'.repeat(50_000)]);
    expect(await (await reader(broker, stream)).offsets()).toEqual([500]);
  });

  test('a reader that it overtakes goes on at the oldest message', async ({ broker }) => {
    const stream = await streamWith(broker, numbered(5), { 'x-max-age': '1m' });
    const member = await reader(broker, stream, GROUP, { prefetch: 1 });
    await broker.advance(60_000);
    await append(broker, stream, ['5']);
    member.channel.nack(await member.at(0));
    expect(await member.offsets()).toEqual([0, 5]);
  });
});
