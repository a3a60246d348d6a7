import { randomBytes } from 'node:crypto';
import { expect } from 'vitest';
import { Message, SHARED_BODY_BYTES } from '../../src/model/message.ts';
import { ContentBody } from '../../src/protocols/amqp/channel/content-body.ts';
import { leveretTest, test } from '../support/target.ts';
import { bodyFrame, headerFrame, methodFrame } from '../support/wire.ts';

const MiB = 1024 * 1024;

/** Each piece lies at the end of a chunk of its own. */
function received(body: Buffer, pieceBytes: number, chunkBytes: number): Message {
  const content = new ContentBody(body.length);
  for (let offset = 0; offset < body.length; offset += pieceBytes) {
    const piece = body.subarray(offset, offset + pieceBytes);
    const chunk = Buffer.alloc(chunkBytes);
    piece.copy(chunk, chunkBytes - piece.length);
    content.add(chunk, chunkBytes - piece.length, chunkBytes, offset);
  }
  const message = new Message();
  content.giveTo(message);
  return message;
}

leveretTest.for([
  ['stays in chunks that it fills', MiB, 65_000, 65_536, true],
  ['is joined if its chunks hold much else', MiB, 20_000, 65_536, false],
  ['is joined if its pieces are small', MiB, 1000, 1000, false],
  ['is joined if it is too short to be shared', SHARED_BODY_BYTES, 8192, 8192, false],
] as const)('a body in parts %s', ([, size, pieceBytes, chunkBytes, staysInPieces]) => {
  const body = randomBytes(size);
  const message = received(body, pieceBytes, chunkBytes);
  expect(message.bodyPieces !== undefined).toBe(staysInPieces);
  expect(message.detach().body.equals(body)).toBe(true);
  const copy = Buffer.alloc(1 + size);
  expect(message.copyBody(copy, 1)).toBe(1 + size);
  expect(copy.subarray(1).equals(body)).toBe(true);
});

test.for([8192, 20_000, 65_544, 131_072])(
  'a long body reaches a client whose frame_max is %i whole, in full frames',
  async (frameMax, { broker, raw }) => {
    const [reader, queue, body] = [await broker.raw({ tuneOk: { frameMax } }), await broker.queue(), randomBytes(MiB)];
    raw.write(methodFrame(1, 'basic.publish', { routingKey: queue }), headerFrame(1, MiB));
    for (let at = 0; at < MiB; at += 100_000) raw.write(bodyFrame(1, body.subarray(at, at + 100_000)));
    await raw.call(1, 'basic.qos');
    await broker.settle();
    expect((await reader.get(queue)).body.equals(body)).toBe(true);
    expect(reader.largestFrameBytes).toBe(frameMax);
  },
);
