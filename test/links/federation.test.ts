import { expect, test } from 'vitest';
import { names } from '../management/support.ts';
import { eventually, numbers, Site } from './support.ts';

async function federate(downstream: Site, upstream: Site, options: object = {}, name = 'up') {
  const value = { uri: upstream.uri, 'reconnect-delay': 0.02, ...options };
  await downstream.put(`/parameters/federation-upstream/%2F/${name}`, { value });
  await downstream.put('/policies/%2F/fed', { pattern: '^fed', definition: { 'federation-upstream-set': 'all' } });
}

/** A broker with the exchange `fed` and a queue `q` that is bound to it. */
async function subscriber(key = '#') {
  const site = await Site.start();
  await site.put('/exchanges/%2F/fed', { type: 'topic', durable: true });
  await site.declare('q');
  await site.post('/bindings/%2F/e/fed/q/q', { routing_key: key });
  return site;
}

const running = (site: Site, count = 1) =>
  eventually(async () =>
    expect(await site.get('/federation-links')).toMatchObject(Array(count).fill({ status: 'running' })),
  );

async function keysAt(upstream: Site) {
  const bindings: { routing_key: string; destination_type: string }[] = await upstream.get(
    '/exchanges/%2F/fed/bindings/source',
  );
  return bindings.flatMap((binding) => (binding.destination_type === 'exchange' ? binding.routing_key : [])).sort();
}

const madeByLinks = async (site: Site) =>
  names([...(await site.get('/queues')), ...(await site.get('/exchanges'))]).filter((name) =>
    name.startsWith('federation:'),
  );

test("an exchange gets what its bindings ask for, with the way that it came and without the upstream's user_id", async () => {
  const [up, down] = [await Site.start({ clusterName: 'north' }), await subscriber('a.*')];
  await federate(down, up);
  await running(down);
  await up.publish('fed', 'b.1', ['unwanted']);
  await up.publish('fed', 'a.1', ['wanted'], { userId: 'guest' });
  await eventually(async () => expect(await down.count('q')).toBe(1));
  const [message] = await down.take('q');
  const uri = up.uri.replace('guest:guest@', '');
  expect(message?.fields).toMatchObject({ exchange: 'fed', routingKey: 'a.1' });
  expect(message?.properties.userId).toBeUndefined();
  expect(message?.properties.headers).toEqual({
    'x-received-from': [{ uri, exchange: 'fed', redelivered: false, 'cluster-name': 'north', vhost: '/' }],
  });
  expect(await down.get('/federation-links/%2F')).toMatchObject([
    { type: 'exchange', upstream: 'up', uri, forwarded: 1 },
  ]);

  await down.declare('other');
  for (const routing_key of ['a.*', 'b.*']) await down.post('/bindings/%2F/e/fed/q/other', { routing_key });
  await eventually(async () => expect(await keysAt(up)).toEqual(['a.*', 'b.*']));
  await down.delete('/queues/%2F/other');
  await eventually(async () => expect(await keysAt(up)).toEqual(['a.*']));
});

test('what waits upstream survives every restart and change, and removing the link leaves nothing there', async () => {
  const [up, down] = [await Site.start(), await subscriber()];
  await federate(down, up);
  await running(down);
  const [{ id, node }] = await down.get('/federation-links');
  const disturbances = [
    () => down.delete(`/federation-links/vhost/%2F/${id}/${node}/restart`),
    () => down.restart(),
    () => up.restart(),
    () => down.put('/cluster-name', { name: 'renamed' }).then(() => down.restart()),
    () => down.put('/parameters/federation-upstream-set/%2F/some', { value: [{ upstream: 'up' }] }),
    () => federate(down, up, { uri: up.uri.replace('127.0.0.1', 'localhost') }),
  ];
  for (const [index, disturb] of disturbances.entries()) {
    up.cable.cut();
    await up.publish('fed', 'k', [String(index)]);
    up.cable.targetPort = 0;
    up.cable.mend();
    await disturb();
    up.cable.targetPort = up.server.port;
    await eventually(async () => expect([...new Set(await down.bodies('q'))]).toEqual(numbers(index + 1)));
  }
  expect(await madeByLinks(up)).toHaveLength(2);

  await down.delete('/policies/%2F/fed');
  await eventually(async () => expect(await madeByLinks(up)).toEqual([]));
  expect(await down.get('/federation-links')).toEqual([]);
});

test('a binding that went while the link was down goes upstream too', async () => {
  const [up, down] = [await Site.start(), await subscriber('old')];
  await federate(down, up);
  await running(down);
  await up.server.close();
  await eventually(async () =>
    expect(await down.get('/federation-links/state/down')).toMatchObject([{ status: 'error' }]),
  );
  await down.delete('/bindings/%2F/e/fed/q/q/old');
  await down.post('/bindings/%2F/e/fed/q/q', { routing_key: 'new' });
  await up.restart();
  await eventually(async () => expect(await keysAt(up)).toEqual(['new']));
});

test('the buffer goes with a deleted vhost, and stays with resource-cleanup-mode never', async () => {
  const [up, down] = [await Site.start(), await subscriber()];
  await federate(down, up);
  await federate(down, up, { exchange: 'kept', 'resource-cleanup-mode': 'never' }, 'keeping');
  await running(down, 2);
  await down.delete('/vhosts/%2F');
  await eventually(async () =>
    expect(await madeByLinks(up)).toEqual(Array(2).fill(expect.stringContaining('federation: kept'))),
  );
});

test('in a two-way mesh of brokers without names, each gets a message once', async () => {
  const [a, b] = [await subscriber(), await subscriber()];
  await federate(a, b, { 'max-hops': 5 });
  await running(a);
  await federate(b, a, { 'max-hops': 5 });
  for (const site of [a, b]) await eventually(async () => expect(await keysAt(site)).toEqual(['#']));
  for (const site of [a, b]) await running(site);
  await a.publish('fed', 'k', ['from a']);
  await eventually(async () => expect(await b.count('q')).toBe(1));
  await b.publish('fed', 'k', ['from b']);
  await eventually(async () => expect(await a.count('q')).toBe(2));
  await a.publish('fed', 'k', ['last']);
  await eventually(async () => expect(await b.bodies('q')).toEqual(['from a', 'from b', 'last']));
  expect(await a.bodies('q')).toEqual(['from a', 'from b', 'last']);
});

test('bindings and messages travel along a chain as far as max-hops allows', async () => {
  const [a, b, c] = [await Site.start(), await subscriber('near'), await subscriber('far')];
  await federate(b, a, { 'max-hops': 2 });
  await federate(c, b, { 'max-hops': 2 });
  await running(b);
  await eventually(async () => expect(await keysAt(a)).toEqual(['far', 'near']));
  await a.publish('fed', 'far', ['two hops']);
  await eventually(async () => expect(await c.bodies('q')).toEqual(['two hops']));

  await federate(c, b, { 'max-hops': 1 });
  await eventually(async () => expect(await keysAt(a)).toEqual(['near']));
  await b.post('/bindings/%2F/e/fed/q/q', { routing_key: 'far' });
  await eventually(async () => expect(await keysAt(a)).toEqual(['far', 'near']));
  await a.publish('fed', 'far', ['too far']);
  await eventually(async () => expect(await b.bodies('q')).toEqual(['too far']));
  await b.publish('fed', 'far', ['one hop']);
  await eventually(async () => expect(await c.bodies('q')).toEqual(['two hops', 'one hop']));
});

test('a federated queue takes messages only for a consumer with room, and never back and forth', async () => {
  const [a, b] = [await Site.start(), await Site.start()];
  for (const site of [a, b]) await site.declare('fed');
  await federate(a, b, { 'prefetch-count': 5 });
  await federate(b, a, { 'prefetch-count': 5 });
  for (const site of [a, b]) await running(site);
  await a.publish('', 'fed', numbers(100), { CC: ['nowhere'] });
  await b.advance('networkClock', 2000);
  expect([await a.count('fed'), await b.count('fed')]).toEqual([100, 0]);

  const channel = await b.channel();
  const got: Parameters<typeof channel.ack>[0][] = [];
  let acks = false;
  await channel.prefetch(1);
  await channel.consume('fed', (message) => message && got.push(message) && acks && channel.ack(message));
  await eventually(async () => expect([got.length, await a.get('/consumers')]).toEqual([1, []]));
  expect(await a.count('fed')).toBeGreaterThan(50);
  acks = true;
  channel.ackAll();
  await eventually(() => expect(got.map(({ content }) => `${content}`)).toEqual(numbers(100)), 0);
  expect(got[0]?.properties.headers).toEqual({
    'x-original-exchange': '',
    'x-original-routing-key': 'fed',
    'x-original-cc': ['nowhere'],
    'x-received-from': [{ uri: a.uri.replace('guest:guest@', ''), queue: 'fed', redelivered: false, 'visit-count': 1 }],
  });
});

test('a link whose buffer or upstream queue is a stream stops, since it would skip messages', async () => {
  const [up, down] = [await Site.start(), await subscriber()];
  await up.put('/vhosts/%2F', { default_queue_type: 'stream' });
  await up.declare('fed');
  await down.declare('fed');
  await (await down.channel()).consume('fed', () => {});
  await federate(down, up);
  const stopped = { status: 'error', error: expect.stringContaining('a link does not read a stream') };
  await eventually(async () => expect(await down.get('/federation-links')).toMatchObject([stopped, stopped]), 0);
});

test('a policy chooses upstreams by name, set or pattern, also in another vhost of this broker', async () => {
  const site = await subscriber();
  for (const name of ['east', 'west']) {
    await site.put(`/vhosts/${name}`);
    await site.put(`/parameters/federation-upstream/%2F/${name}`, { value: { uri: `amqp:///${name}` } });
  }
  await site.put('/parameters/federation-upstream-set/%2F/pair', {
    value: [{ upstream: 'west', exchange: 'other' }, { upstream: 'none' }],
  });
  const linksWith = async (definition: object, expected: object[]) => {
    await site.put('/policies/%2F/fed', { pattern: '^fed', definition });
    await eventually(async () => expect(await site.get('/federation-links')).toMatchObject(expected));
  };
  await linksWith({ 'federation-upstream-pattern': 'st$' }, [{ upstream: 'east' }, { upstream: 'west' }]);
  await linksWith({ 'federation-upstream-set': 'pair' }, [{ upstream: 'west', upstream_exchange: 'other' }]);
  await linksWith({ 'federation-upstream': 'east' }, [{ upstream: 'east', status: 'running' }]);
  await site.publish('fed', 'k', ['across'], {}, 'east');
  await eventually(async () => expect(await site.bodies('q')).toEqual(['across']));
  await eventually(async () => expect(await site.get('/queues/west')).toEqual([]));

  const both = { 'federation-upstream': 'east', 'federation-upstream-set': 'all' };
  expect(await site.status('PUT', '/policies/%2F/fed', { pattern: '', definition: both })).toBe(400);
  expect(await site.status('PUT', '/parameters/federation-upstream-set/%2F/all', { value: [] })).toBe(400);
  const stranger = await site.user('ann', 'policymaker', { read: '.*' });
  expect(
    await stranger.status('PUT', '/parameters/federation-upstream/%2F/x', { value: { uri: 'amqp:///east' } }),
  ).toBe(400);
});
