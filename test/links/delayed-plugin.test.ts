// A shovel into RabbitMQ's delayed-message exchange, which returns each mandatory message that it stores.
import { createServer } from 'node:net';
import { expect, test } from 'vitest';
import { listening } from '../auth/support.ts';
import { decodeMethod, type Fields, FRAME, FRAME_OVERHEAD_BYTES, methodFrame } from '../support/wire.ts';
import type { MethodName } from '../support/wire-methods.ts';
import { eventually, numbers, Site } from './support.ts';

/** A broker that returns and then confirms every publish, and refuses to declare an exchange as it is told. */
async function returningBroker(refusal: Fields) {
  const bodies: string[] = [];
  const server = createServer((socket) => {
    let unread = Buffer.alloc(0);
    let isGreeted = false;
    let deliveryTag = 0;
    const send = (channel: number, name: MethodName, fields?: Fields) =>
      socket.write(methodFrame(channel, name, fields));
    function answer(channel: number, { method, fields }: ReturnType<typeof decodeMethod>) {
      if (method === 'connection.start-ok') send(0, 'connection.tune', { channelMax: 10, frameMax: 131_072 });
      else if (method === 'basic.publish') send(channel, 'basic.return', { ...fields, replyCode: 312 });
      else if (method === 'exchange.declare' && !fields.passive) send(channel, 'channel.close', refusal);
      else if (!method.endsWith('-ok')) send(channel, `${method}-ok` as MethodName);
    }
    socket.on('data', (chunk: Buffer) => {
      if (!isGreeted) {
        isGreeted = true;
        return send(0, 'connection.start', { minor: 9, mechanisms: 'PLAIN', locales: 'en_US' });
      }
      unread = Buffer.concat([unread, chunk]);
      while (unread.length >= 7 && unread.length >= unread.readUint32BE(3) + FRAME_OVERHEAD_BYTES) {
        const whole = unread.subarray(0, unread.readUint32BE(3) + FRAME_OVERHEAD_BYTES);
        const [type, channel, payload] = [whole[0], whole.readUint16BE(1), whole.subarray(7, -1)];
        unread = unread.subarray(whole.length);
        if (type === FRAME.method) answer(channel, decodeMethod(payload));
        else socket.write(whole);
        if (type !== FRAME.body) continue;
        bodies.push(`${payload}`);
        send(channel, 'basic.ack', { deliveryTag: ++deliveryTag });
      }
    });
  });
  return { bodies, uri: `amqp://guest:guest@127.0.0.1:${await listening(server)}` };
}

const ofType = (type: string) => ({
  replyCode: 406,
  replyText: `PRECONDITION_FAILED - inequivalent arg 'type' for exchange 'later' in vhost '/': received 'direct' but current is '${type}'`,
});
const DELAYED = ofType("'x-delayed-message'");

async function shovelInto(refusal: Fields, headers: object) {
  const [site, { bodies, uri }] = [await Site.start(), await returningBroker(refusal)];
  await site.declare('from');
  await site.publish('', 'from', numbers(3), { headers });
  await site.shovel('s', { 'src-queue': 'from', 'dest-uri': uri, 'dest-exchange': 'later' });
  return { site, bodies };
}

test.for([
  ['a delayed exchange', DELAYED],
  ['an exchange whose type may not be asked', { replyCode: 403, replyText: 'ACCESS_REFUSED' }],
] as const)('a message with a delay goes once into %s', async ([, refusal]) => {
  const { site, bodies } = await shovelInto(refusal, { 'x-delay': 5000 });
  await eventually(async () => expect(await site.count('from')).toBe(0));
  expect(bodies).toEqual(numbers(3));
});

test.for([
  ['with a delay, from a topic exchange', ofType('topic'), { 'x-delay': 5000 }],
  ['whose delay is over, from a delayed exchange', DELAYED, { 'x-delay': -5000 }],
] as const)('a returned message stays at its source: one %s', async ([, refusal, headers]) => {
  const { site } = await shovelInto(refusal, headers);
  await eventually(async () => expect((await site.shovelStatus('s')).reason).toContain('no route'));
  expect(await site.count('from')).toBe(3);
});
