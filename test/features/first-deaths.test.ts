import { expect, test } from 'vitest';
import { asDeadLetter } from '../../src/broker/dead-letter/death-headers.ts';
import { FirstDeaths } from '../../src/broker/dead-letter/first-deaths.ts';
import { arrayField, textField } from '../../src/codec/field-values.ts';
import { Message } from '../../src/model/message.ts';
import type { Queue } from '../../src/queue/queue.ts';
import { pack } from '../../src/store/messages/message-format.ts';
import { Random } from '../crash/random.ts';

test('a letter from a template has the bytes of one that is built in full', () => {
  const random = new Random(1);
  const deaths = new FirstDeaths();
  const queues = [
    { name: 'jobs', settings: {} },
    { name: 'größe', settings: { deadLetterRoutingKey: 'dead' } },
  ] as Queue[];
  const names = ['tenant', 'x-trace', 'C', 'x-death', 'x-first-death-queue', 'x-last-death-reason', 'CC'];
  let fromTemplate = 0;
  for (let round = 0; round < 2000; round++) {
    const rarely = <T>(usual: T, other: T) => (random.oneIn(5) ? other : usual);
    const headers = new Map(names.filter(() => random.oneIn(8)).map((name) => [name, arrayField([textField('x')])]));
    const properties = {
      headers: rarely(headers, undefined),
      expiration: random.pick([undefined, '7', `${round}`, `${round}`]),
      appId: 'shop',
    };
    const message = Message.from(rarely('', 'in'), rarely('key', 'ü'.repeat(127)), properties, Buffer.from('body'));
    message.annotations = rarely(undefined, { hiddenKeys: ['secret'] });
    const death = [
      message,
      rarely(queues[0], queues[1]) as Queue,
      'dlx',
      rarely('expired', 'rejected'),
      round * 90,
    ] as const;
    const letter = deaths.letterOf(...death);
    if (!letter) continue;
    fromTemplate++;
    expect(pack(letter).toString('latin1')).toBe(pack(asDeadLetter(...death)).toString('latin1'));
  }
  expect(fromTemplate).toBeGreaterThan(800);
});

test('an edited copy of a message has all its other fields', () => {
  const message = Object.assign(new Message(), Object.fromEntries(Object.keys(new Message()).map((name) => [name, 1])));
  message.setProperties(Buffer.alloc(2));
  expect(message.edited({})).toEqual(message);
});
