import { preconditionFailed } from '../../model/errors.ts';
import { KIND, keyOf } from '../keys.ts';
import { StoreUnusable } from '../kv/engine.ts';
import { decodeJson, encodeJson } from '../records.ts';
import type { MetadataStore, MetadataTable } from './metadata-store.ts';

/** What a store may hold beyond format 1, each with the words for it in a refusal. The names are stored. */
export const FORMAT_FEATURES = {
  mqtt: 'stored MQTT sessions and retained messages',
  'vhost-parameters': 'vhost parameters',
  'event-bindings': 'bindings of the event exchange',
  'deletion-protection': 'deletion protection',
  'parked-messages': 'parked messages',
  streams: 'streams',
  'exchange-types': 'the random, modulus, history and deduplicating exchange types',
  'paused-queues': 'paused queues',
  'rate-limits': 'rate limits',
  'recurring-messages': 'recurring messages',
  'clock-offset': 'a corrected clock',
  journal: 'the journal',
  'fan-outs': 'messages for very many queues',
  'delay-archive': 'the archive of delayed messages',
} as const;

export type FormatFeature = keyof typeof FORMAT_FEATURES;

/** A store keeps this format until it uses a feature, so that a user can go back to the release before. */
export const BASE_FORMAT = 1;
/** Format 1 and the features that the store lists. */
export const FEATURE_FORMAT = 2;

/** This key and its JSON shape are the same in every format, so that any release can tell what it is looking at. */
export const FORMAT_KEY = keyOf(KIND.state);
export const FEATURE_TABLE = 'formatFeature';

export const encodeFormat = (formatVersion: number): Buffer => encodeJson({ formatVersion });

export function checkFormatVersion(location: string, payload: Buffer): void {
  const { formatVersion } = decodeJson<{ formatVersion: number }>(payload);
  if (formatVersion <= FEATURE_FORMAT) return;
  throw new StoreUnusable(
    `${location} has the newer format ${formatVersion}; this release reads up to ${FEATURE_FORMAT}, so upgrade Leveret`,
  );
}

export function checkFeatureIsKnown(location: string, feature: string): void {
  if (Object.hasOwn(FORMAT_FEATURES, feature)) return;
  throw new StoreUnusable(
    `${location} has a newer format, with the feature ${JSON.stringify(feature)} that this release lacks, so upgrade Leveret`,
  );
}

/** The names of the live nodes that do not know a feature. */
export type NodesLacking = (feature: FormatFeature) => string[];

/** Which features the store uses. A release that lacks one of them refuses the store, where it would misread it. */
export class FormatFeatures {
  /** The metadata batch that holds the latest feature. */
  private batch = 0;
  private readonly used: MetadataTable<string>;
  private readonly metadata: MetadataStore;
  private readonly nodesLacking: NodesLacking;

  constructor(metadata: MetadataStore, nodesLacking: NodesLacking) {
    // Each feature has its own record, so that nodes that take up different ones at once do not conflict.
    this.used = metadata.table(FEATURE_TABLE);
    this.metadata = metadata;
    this.nodesLacking = nodesLacking;
  }

  /** False while a live node of the cluster lacks the feature. Changes nothing. */
  isAvailable(feature: FormatFeature): boolean {
    return this.isUsed(feature) || this.nodesLacking(feature).length === 0;
  }

  /** Call in the turn that writes something with the feature. Throws a 406 that names the nodes that lack it. */
  use(feature: FormatFeature): void {
    if (!this.isAvailable(feature)) {
      const nodes = this.nodesLacking(feature).join(', ');
      throw preconditionFailed(`cannot use ${FORMAT_FEATURES[feature]} until these nodes are upgraded: ${nodes}`);
    }
    this.markUsed(feature);
  }

  /** As `use`, for a write that can no longer be refused. */
  markUsed(feature: FormatFeature): void {
    if (this.isUsed(feature)) return;
    this.metadata.write(FORMAT_KEY, encodeFormat(FEATURE_FORMAT));
    this.used.set([feature], feature);
    this.batch = this.metadata.committer.pendingBatch;
  }

  /** Undefined if every used feature is on disk. A vhost's commit waits for this, so no record precedes its feature. */
  whenStored(): Promise<void> | undefined {
    const { committer } = this.metadata;
    return this.batch > committer.committed ? committer.flush() : undefined;
  }

  /** Throws if the store uses a feature of a later release. */
  checkAllAreKnown(location: string): void {
    for (const feature of this.used.values()) checkFeatureIsKnown(location, feature);
  }

  private isUsed(feature: FormatFeature): boolean {
    return this.used.get(feature) !== undefined;
  }
}
