import type { ResourceKind } from '../model/errors.ts';
import type { FormatFeature } from './metadata/format.ts';

export interface RecordKind {
  /** The first byte of its keys. */
  readonly byte: number;
  /** How many numbers follow that byte, unless the keys vary in length. */
  readonly keyNumbers?: number;
  /** The key's last number comes from the vhost's counter of ids. */
  readonly endsWithId?: true;
  /** The payload is JSON. */
  readonly isJson?: true;
  /** The key's first number is the id of such a resource, and `VhostStore.deleteRecordsOf` deletes the record with it. */
  readonly deletedWith?: ResourceKind;
  /** Writing such a record marks this feature as used. A kind that format 1 lacks must name one. */
  readonly feature?: FormatFeature;
}

/**
 * Every kind of record in a vhost's keyspace; docs/storage.md gives the layouts. Keys, recovery, deletion and
 * `leveret check` all read this table. A deleted queue frees its segments itself, as they share large messages.
 */
const RECORD_KINDS = {
  state: { byte: 0x01, keyNumbers: 0, isJson: true },
  definition: { byte: 0x02, keyNumbers: 1, isJson: true, endsWithId: true },
  sweep: { byte: 0x03 },
  purgeCount: { byte: 0x04, keyNumbers: 1, isJson: true },
  parameter: { byte: 0x05, keyNumbers: 1, isJson: true, endsWithId: true, feature: 'vhost-parameters' },
  journal: { byte: 0x0f, keyNumbers: 1, feature: 'journal' },
  segmentState: { byte: 0x10, keyNumbers: 3, endsWithId: true },
  page: { byte: 0x11, keyNumbers: 3, endsWithId: true },
  spilledPage: { byte: 0x12, keyNumbers: 4, endsWithId: true },
  largeHead: { byte: 0x20, keyNumbers: 1, isJson: true, endsWithId: true },
  largePiece: { byte: 0x21, keyNumbers: 2 },
  dedupKey: { byte: 0x30, keyNumbers: 2, isJson: true, endsWithId: true, deletedWith: 'queue' },
  rateWindow: { byte: 0x31, keyNumbers: 1, isJson: true, feature: 'rate-limits' },
  recentMessage: { byte: 0x38, keyNumbers: 2, endsWithId: true, feature: 'exchange-types' },
  delayCount: { byte: 0x40, keyNumbers: 1, isJson: true, deletedWith: 'exchange' },
  delayed: { byte: 0x41, keyNumbers: 3, endsWithId: true, deletedWith: 'exchange' },
  delayedById: { byte: 0x42, endsWithId: true, deletedWith: 'exchange' },
  delayedPiece: { byte: 0x43, keyNumbers: 3, deletedWith: 'exchange' },
  delayIntake: { byte: 0x48, keyNumbers: 2, endsWithId: true, deletedWith: 'exchange', feature: 'delay-archive' },
  delayRun: { byte: 0x49, keyNumbers: 2, endsWithId: true, deletedWith: 'exchange', feature: 'delay-archive' },
  delayRunPage: { byte: 0x4a, keyNumbers: 3, deletedWith: 'exchange', feature: 'delay-archive' },
  delayRunIds: { byte: 0x4b, keyNumbers: 3, deletedWith: 'exchange', feature: 'delay-archive' },
  streamState: { byte: 0x50, keyNumbers: 1, isJson: true, deletedWith: 'queue', feature: 'streams' },
  streamPage: { byte: 0x51, keyNumbers: 2, deletedWith: 'queue', feature: 'streams' },
  streamPiece: { byte: 0x52, keyNumbers: 3, deletedWith: 'queue', feature: 'streams' },
  streamPlace: { byte: 0x53, keyNumbers: 2, isJson: true, endsWithId: true, deletedWith: 'queue', feature: 'streams' },
  fanOut: { byte: 0x60, keyNumbers: 3, feature: 'fan-outs' },
  mqttSession: { byte: 0x70, keyNumbers: 1, isJson: true, endsWithId: true, feature: 'mqtt' },
  mqttRetained: { byte: 0x71, feature: 'mqtt' },
} satisfies Record<string, RecordKind>;

type KindName = keyof typeof RECORD_KINDS;

/** In the order of their bytes. */
export const ALL_KINDS: readonly (RecordKind & { readonly name: string })[] = Object.entries(RECORD_KINDS)
  .map(([name, kind]) => ({ name, ...kind }))
  .sort((a, b) => a.byte - b.byte);

/** The first byte of each kind's keys. */
export const KIND = Object.fromEntries(ALL_KINDS.map(({ name, byte }) => [name, byte])) as Readonly<
  Record<KindName, number>
>;

const KINDS_BY_BYTE = Array.from({ length: 256 }, (_, byte) => ALL_KINDS.find((kind) => kind.byte === byte));

export const kindOf = (key: Buffer): (typeof ALL_KINDS)[number] | undefined => KINDS_BY_BYTE[key[0] ?? 0];
