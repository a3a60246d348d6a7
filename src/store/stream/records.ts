import type { PlaceKind } from '../../model/stream-places.ts';
import { KIND, keyOf, numberIn, under } from '../keys.ts';
import type { Bounds, Keyspace } from '../kv/engine.ts';
import type { PieceKey } from '../messages/pieces.ts';
import { DamagedRecord, decodeJson, scan } from '../records.ts';
import type { Position } from './page.ts';

/** All that start-up reads of a stream's messages. */
export interface StreamState {
  /** The oldest message that is kept. It equals `end` if there is none. */
  readonly first: Position;
  /** Where the next message goes. Its time is that of the newest one. */
  readonly end: Position;
}

/** Where a reader goes on. It has settled every message before `offset`. */
export interface StoredPlace {
  readonly kind: PlaceKind;
  /** A consumer tag, or the name of a group. */
  readonly name: string;
  readonly offset: number;
  /** A message before this offset is marked as redelivered. */
  readonly deliveredEndOffset: number;
}

export interface StoredStream {
  state: StreamState | undefined;
  /** By their ids. */
  readonly places: Map<number, StoredPlace>;
}

export const stateKey = (streamId: number): Buffer => keyOf(KIND.streamState, streamId);
export const placeKey = (streamId: number, placeId: number): Buffer => keyOf(KIND.streamPlace, streamId, placeId);
export const pageKey = (streamId: number, firstOffset: number): Buffer => keyOf(KIND.streamPage, streamId, firstOffset);
export const pieceKeys =
  (streamId: number, offset: number): PieceKey =>
  (index) =>
    keyOf(KIND.streamPiece, streamId, offset, index);

/** The offset in the key of a page or a piece. */
export const offsetIn = (key: Buffer): number => numberIn(key, 1);

/** The pages whose first offset is at least `from` and below `to`. */
export const pagesBetween = (streamId: number, from: number, to: number): Bounds => ({
  from: pageKey(streamId, Math.max(0, from)),
  to: pageKey(streamId, to),
});

/** Reads the states and places of these streams, and no page. */
export async function readStreams(keyspace: Keyspace, ids: readonly number[]): Promise<Map<number, StoredStream>> {
  const streams = new Map<number, StoredStream>(ids.map((id) => [id, { state: undefined, places: new Map() }]));
  if (ids.length === 0) return streams;
  await scan(keyspace, under(keyOf(KIND.streamState)), (key, payload) => {
    const stream = streams.get(numberIn(key, 0));
    if (stream) stream.state = decodeJson<StreamState>(payload);
  });
  await scan(keyspace, under(keyOf(KIND.streamPlace)), (key, payload) => {
    streams.get(numberIn(key, 0))?.places.set(numberIn(key, 1), decodeJson<StoredPlace>(payload));
  });
  for (const [id, { state }] of streams) {
    // A stream that has lost its state would start again at offset 0, and write over its pages.
    const pages = state ? [] : await keyspace.keys({ ...under(keyOf(KIND.streamPage, id)), limit: 1 });
    if (pages.length > 0) throw new DamagedRecord(stateKey(id), 'is missing');
  }
  return streams;
}
