// What the clients did to the broker that wrote this data set. It uses every format feature, and ends as in a crash.
import { on } from 'node:events';
import { connect } from 'node:net';
import mqttPacket, { type IConnectPacket, type Packet } from 'mqtt-packet';
import { MOST_QUEUES_IN_TURN } from '../../../src/broker/router/fan-outs.ts';
import type { Vhost } from '../../../src/broker/vhost/vhost.ts';
import type { RunningServer } from '../../../src/server/launch.ts';
import { ARCHIVE_FROM_COUNT } from '../../../src/store/delays/pending-delays.ts';
import { confirmed, numbered, publish, send, take } from '../../support/messages.ts';
import { channelTo, request } from '../format-1/contents.ts';

/** What the wall clock showed in the end. No time passed, but the clock was set forward by the step. */
export const START_MS = 1_800_000_000_000;
export const CLOCK_STEP_MS = 3_600_000;
export const JOURNALED = numbered(17).map((number) => `journaled-${number}`);
/** Message n of the run is due after a minute and n milliseconds. */
export const IN_RUN = numbered(260);
export const LARGE_EVENT = 'large '.repeat(2800);
export const STORED_SESSION = { clean: false, properties: { sessionExpiryInterval: 3600 } };
export const PLACED_READER = { consumerTag: 'audit', arguments: { 'x-stream-automatic-offset-tracking': true } };

const EXCHANGES = {
  later: ['x-delayed-message', { 'x-delayed-type': 'fanout' }],
  schedules: ['x-delayed-message', { 'x-delayed-type': 'fanout' }],
  random: ['x-random', {}],
  local: ['x-local-random', {}],
  modulus: ['x-modulus-hash', {}],
  history: ['x-recent-history', { 'x-recent-history-length': 3 }],
  once: ['x-message-deduplication', { 'x-cache-size': 10, 'x-cache-ttl': 90_000 }],
} as const;

/** Each of these exchanges is bound to a queue with its name. */
export async function fillBeforeClockStep(server: RunningServer) {
  const channel = await channelTo(server);
  for (const [name, [type, given]] of Object.entries(EXCHANGES)) {
    await channel.assertExchange(name, type, { arguments: given });
    await channel.assertQueue(name);
    await channel.bindQueue(name, name, '');
  }
  await confirmed(channel, 'once', '', 'first', { headers: { 'x-deduplication-header': 'seen' } });

  await confirmed(channel, 'history', '', 'remembered');
  await channel.purgeQueue('history');

  const delay = (id: string, delayMs: number, persistent = true) =>
    publish(channel, 'later', '', id, { messageId: id, persistent, headers: { 'x-delay': delayMs } });
  const cancel = (id: string) => confirmed(channel, 'later', '', '', { headers: { 'x-delay-cancel': id } });
  for (let count = 0; count < ARCHIVE_FROM_COUNT; count++) delay('ballast', 1000);
  for (const id of IN_RUN.toReversed()) delay(id, 60_000 + Number(id));
  delay('transient', 60_000, false);
  await channel.waitForConfirms();
  server.broker.context.cache.freeMemory(Number.POSITIVE_INFINITY);
  delay('in the intake', 40_000);
  await cancel('ballast');
  await cancel('7');
}

async function fillQueues(server: RunningServer) {
  const channel = await channelTo(server);
  await channel.assertQueue('parked', { arguments: { 'x-queue-type': 'quorum' } });
  await confirmed(channel, '', 'parked', 'poison');
  for (let deliveries = 0; deliveries <= 20; deliveries++) channel.reject(await take(channel, 'parked'), true);

  await channel.assertQueue('paused');
  await confirmed(channel, '', 'paused', 'held back');
  await request(server, 'PUT', '/queues/%2F/paused/pause', {});

  await channel.assertQueue('limited', { arguments: { 'x-rate-limit': 1, 'x-rate-interval': 30_000 } });
  send(channel, 'limited', ['within the limit', 'beyond it']);
  channel.ack(await take(channel, 'limited'));

  await channel.assertQueue('grouped', { arguments: { 'x-group-by': 'header:customer' } });
  for (const body of ['ann 1', 'ann 2', 'bob 1']) send(channel, 'grouped', body, { headers: { customer: body[0] } });

  await channel.assertQueue('watcher');
  await channel.bindQueue('watcher', 'amq.rabbitmq.event', 'user.created');
  await request(server, 'PUT', '/vhosts/protected', {});
  await request(server, 'POST', '/vhosts/protected/deletion/protection', {});

  const headers = { 'x-cron': '30 9 * * *', 'x-cron-timezone': 'Europe/Berlin' };
  await confirmed(channel, 'schedules', '', 'report', { messageId: 'daily', headers });
}

async function fillStream(server: RunningServer) {
  const channel = await channelTo(server);
  await channel.assertQueue('stream', { arguments: { 'x-queue-type': 'stream' } });
  await channel.prefetch(10);
  const group = { arguments: { 'x-stream-group': 'billing' } };
  await channel.consume('stream', () => {}, group);
  await channel.consume(
    'stream',
    (message) => message && message.properties.headers?.['x-stream-offset'] < 3 && channel.ack(message),
    PLACED_READER,
  );
  send(channel, 'stream', ['truncated', 'small', LARGE_EVENT, 'unacked']);
  await channel.waitForConfirms();
  await server.idle();
  await channel.checkQueue('stream');
  await channel.checkQueue('stream');
  await request(server, 'POST', '/queues/%2F/stream/truncate', { before: 1 });
}

/** One shovel has moved one message of its two. The other reads an exchange. */
async function fillShovels(server: RunningServer) {
  const channel = await channelTo(server);
  for (const queue of ['outbound', 'moved']) await channel.assertQueue(queue);
  const shovel = (name: string, value: object) =>
    request(server, 'PUT', `/parameters/shovel/%2F/${name}`, {
      value: { 'src-uri': 'amqp://', 'dest-uri': 'amqp://', 'dest-queue': 'moved', ...value },
    });
  await shovel('counted', { 'src-queue': 'outbound', 'src-delete-after': 2 });
  await shovel('tap', { 'src-exchange': 'amq.direct', 'src-exchange-key': 'tapped' });
  await confirmed(channel, '', 'outbound', 'first');
  while ((await channel.checkQueue('moved')).messageCount === 0);
}

/** Leaves the connection open. */
async function mqttSession({ protocolUrls }: RunningServer, fields: Partial<IConnectPacket>, packets: Packet[]) {
  const version = { protocolVersion: 5 } as const;
  const socket = connect(Number(new URL(protocolUrls.mqttUrl as string).port), '127.0.0.1').on('error', () => {});
  const parser = mqttPacket.parser(version);
  const answers = on(parser, 'packet');
  socket.on('data', (chunk) => parser.parse(chunk));
  for (const packet of [{ cmd: 'connect', ...version, ...STORED_SESSION, ...fields } as Packet, ...packets]) {
    socket.write(mqttPacket.generate(packet, version));
    await answers.next();
  }
}

/** The sensor's message at QoS 2 is open at both ends: it has not been released, and its receiver has not answered. */
async function fillMqtt(server: RunningServer) {
  await mqttSession(server, { clientId: 'display' }, [
    { cmd: 'subscribe', messageId: 1, subscriptions: [{ topic: 'barn/+', qos: 2 }] },
  ]);
  const will = {
    topic: 'barn/state',
    payload: Buffer.from('gone'),
    qos: 1,
    properties: { willDelayInterval: 20 },
  } as const;
  const properties = { contentType: 'text/plain', userProperties: { unit: ['C', 'Celsius'] } };
  await mqttSession(server, { clientId: 'sensor', will }, [
    { cmd: 'publish', messageId: 1, topic: 'field/heat', payload: '12', qos: 1, retain: true, dup: false, properties },
    { cmd: 'publish', messageId: 2, topic: 'barn/heat', payload: '18', qos: 2, retain: false, dup: false },
  ]);
}

/** The second message and the ack change segments that are in the journal already. */
async function fillJournal(server: RunningServer) {
  const channel = await channelTo(server);
  for (const queue of JOURNALED) {
    await channel.assertQueue(queue);
    await channel.bindQueue(queue, 'amq.fanout', '');
  }
  for (const body of ['first', 'second']) await confirmed(channel, 'amq.fanout', '', body);
  channel.ack(await take(channel, JOURNALED[0]));
  await channel.purgeQueue(JOURNALED[1]);
}

/** A message for very many queues is stopped before its first copy. A later message then gets one queue its copy. */
async function beginFanOut(server: RunningServer) {
  const channel = await channelTo(server);
  await channel.assertExchange('wide', 'fanout');
  for (const queue of ['reached', 'unreached', ...numbered(MOST_QUEUES_IN_TURN)]) {
    await channel.assertQueue(queue, { exclusive: !queue.endsWith('reached') });
    await channel.bindQueue(queue, 'wide', '');
  }
  const { pacer } = (server.broker.vhosts.get('/') as Vhost).store;
  const { mustWait, whenWritable } = pacer;
  await new Promise<void>((resolve) => {
    pacer.mustWait = () => true;
    pacer.whenWritable = () => {
      Object.assign(pacer, { mustWait, whenWritable });
      resolve();
    };
    publish(channel, 'wide', '', 'for all');
  });
  const other = await channelTo(server);
  send(other, 'reached', 'later');
  await other.checkExchange('wide');
}

export async function fillAfterClockStep(server: RunningServer) {
  for (const fill of [fillQueues, fillStream, fillShovels, fillMqtt, fillJournal, beginFanOut]) await fill(server);
}
