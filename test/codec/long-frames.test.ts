import { randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { FRAME_BODY, FRAME_END, FRAME_HEARTBEAT, FrameReader, HEARTBEAT_FRAME } from '../../src/codec/frames.ts';

const PAYLOAD = randomBytes(70_000);
const FRAME = Buffer.concat([Buffer.from([FRAME_BODY, 1, 2, 0, 0, 0, 0]), PAYLOAD, Buffer.from([FRAME_END])]);
FRAME.writeUInt32BE(PAYLOAD.length, 3);
const CUTS = [3, 7, 8, 40_000, FRAME.length - 2, FRAME.length - 1, FRAME.length];
const CUT_PAIRS = CUTS.flatMap((first) => CUTS.filter((second) => second > first).map((second) => [first, second]));

function readCut(bytes, [first, second], frames) {
  const onFrame = (type, channel, source, start, end) =>
    frames.push({ type, channel, payload: source.subarray(start, end) }) > 0;
  const reader = new FrameReader({ onFrame }, 131_072);
  for (const chunk of [bytes.subarray(0, first), bytes.subarray(first, second), bytes.subarray(second)]) {
    expect(reader.read(chunk)).toBe(chunk.length);
  }
}

test.for(CUT_PAIRS)('a long body frame cut at %i and %i arrives whole, and so does the next frame', (cuts) => {
  const frames = [];
  readCut(Buffer.concat([FRAME, HEARTBEAT_FRAME]), cuts, frames);
  expect(frames.pop()).toMatchObject({ type: FRAME_HEARTBEAT, channel: 0 });
  for (const frame of frames) expect([frame.type, frame.channel]).toEqual([FRAME_BODY, 0x102]);
  expect(Buffer.concat(frames.map(({ payload }) => payload)).equals(PAYLOAD)).toBe(true);
});

test.for(CUT_PAIRS)('a long body frame with a bad end, cut at %i and %i, never arrives whole', (cuts) => {
  const frames = [];
  const bytes = Buffer.concat([FRAME.subarray(0, -1), Buffer.from([0]), HEARTBEAT_FRAME]);
  expect(() => readCut(bytes, cuts, frames)).toThrow('invalid_frame_end_marker');
  expect(Buffer.concat(frames.map(({ payload }) => payload)).length).toBeLessThan(PAYLOAD.length);
});
