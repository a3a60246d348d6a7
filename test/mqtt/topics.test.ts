import fc from 'fast-check';
import mqttPacket from 'mqtt-packet';
import { expect, test } from 'vitest';
import { DecodeError } from '../../src/codec/wire.ts';
import { PacketReader } from '../../src/protocols/mqtt/packet-reader.ts';
import { MqttError } from '../../src/protocols/mqtt/reasons.ts';
import {
  exactKey,
  filterOfExactKey,
  literalPrefix,
  matchesFilter,
  parseFilter,
} from '../../src/protocols/mqtt/topics.ts';
import { TopicMatcher } from '../../src/routing/topic.ts';

const SEEDED = { seed: 1883, numRuns: 3000 };
const LEVELS = ['a', 'b', '', 'a.b', '.', '*', 'a*', '*.*'];
const pathOf = (levels: string[]) =>
  fc.array(fc.constantFrom(...levels), { minLength: 1, maxLength: 3 }).map((each) => each.join('/'));
const topics = pathOf(LEVELS).filter(Boolean);
const filters = pathOf([...LEVELS, '+', '+', '#', '#']).filter((filter) => parseFilter(filter) !== undefined);

test('the exchange matches exact keys just as MQTT matches their topics', () => {
  fc.assert(
    fc.property(filters, topics, (filter, topic) => {
      const matcher = new TopicMatcher();
      matcher.add({ routingKey: exactKey(filter), arguments: new Map(), destinationKey: '' });
      const isRouted = [...matcher.match(new Set([exactKey(topic)]))].length > 0;
      expect(isRouted).toBe(matchesFilter(filter, topic));
      expect(!isRouted || topic.startsWith(literalPrefix(filter))).toBe(true);
      expect(filterOfExactKey(exactKey(filter))).toBe(filter);
    }),
    SEEDED,
  );
});

test.for(['', 'a+', 'a/#/b', '#a', 'a\0', '$share/g', '$share//a', '$share/+/a', '$share/g/', 'x'.repeat(256)])(
  '%j is no filter',
  (text) => {
    expect(parseFilter(text)).toBeUndefined();
  },
);

test('a damaged packet is decoded or refused, the same however its bytes are cut', () => {
  const properties = { userProperties: { a: ['1', '2'] }, contentType: 'text', messageExpiryInterval: 5 };
  const publish = {
    cmd: 'publish',
    topic: 'a/b',
    payload: 'body',
    qos: 1,
    messageId: 7,
    retain: false,
    dup: false,
  } as const;
  const subscribe = { cmd: 'subscribe', messageId: 1, subscriptions: [{ topic: 'a/#', qos: 2 as const }] } as const;
  const packets = [
    publish,
    { ...publish, properties },
    subscribe,
    { cmd: 'puback', messageId: 1 },
    { cmd: 'disconnect' },
  ];
  const sound = Buffer.concat(packets.map((packet) => mqttPacket.generate(packet as never, { protocolVersion: 5 })));
  const read = (pieces: Buffer[]) => {
    const found: unknown[] = [];
    const reader = new PacketReader({ isPaused: false, onPacket: (packet) => found.push(packet) > 0 }, 100);
    reader.version = 5;
    try {
      for (const piece of pieces) reader.read(piece);
    } catch (error) {
      if (!(error instanceof DecodeError || error instanceof MqttError)) throw error;
      found.push(error.message);
    }
    return found;
  };
  expect(read([sound])).toMatchObject(packets.map(({ cmd }) => ({ cmd })));
  const place = fc.nat(sound.length - 1);
  fc.assert(
    fc.property(fc.array(fc.tuple(place, fc.nat(255)), { maxLength: 4 }), place, (changes, cut) => {
      const bytes = Buffer.from(sound);
      for (const [at, byte] of changes) bytes[at] = byte;
      expect(read([bytes.subarray(0, cut), bytes.subarray(cut)])).toEqual(read([bytes]));
    }),
    { ...SEEDED, numRuns: 1000 },
  );
});
