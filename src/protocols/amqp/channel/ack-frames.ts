import { readUint8, readUint16, readUint32, readUint64 } from '../../../base/bytes.ts';
import { FRAME_END, FRAME_HEAD_BYTES, FRAME_METHOD, FRAME_OVERHEAD_BYTES } from '../../../codec/frames.ts';
import { methodCode } from '../../../codec/methods.ts';

// These read a `basic.ack` in place. `start` is that of its payload: the code, the delivery tag and the `multiple` flag.
export const ACK = methodCode('basic.ack');
export const ACK_BYTES = 13;

export const ackedTag = (bytes: Buffer, start: number): number => readUint64(bytes, start + 4);

export const acksMultiple = (bytes: Buffer, start: number): boolean => (readUint8(bytes, start + 12) & 1) !== 0;

/** Whether `bytes` goes on with a whole frame of the same channel that acks this tag alone. */
export function isFollowedByAckOf(tag: number, bytes: Buffer, start: number): boolean {
  const next = start + ACK_BYTES + FRAME_OVERHEAD_BYTES;
  if (next + ACK_BYTES >= bytes.length) return false;
  const head = next - FRAME_HEAD_BYTES;
  return (
    bytes[head] === FRAME_METHOD &&
    readUint16(bytes, head + 1) === readUint16(bytes, start - FRAME_HEAD_BYTES + 1) &&
    readUint32(bytes, head + 3) === ACK_BYTES &&
    readUint32(bytes, next) === ACK &&
    ackedTag(bytes, next) === tag &&
    !acksMultiple(bytes, next) &&
    bytes[next + ACK_BYTES] === FRAME_END
  );
}
