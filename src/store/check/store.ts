import { isWellFormed } from '../keys.ts';
import { type Engine, type StoredRecord, StoreUnusable } from '../kv/engine.ts';
import {
  BASE_FORMAT,
  checkFeatureIsKnown,
  checkFormatVersion,
  encodeFormat,
  FEATURE_FORMAT,
  FEATURE_TABLE,
  FORMAT_KEY,
} from '../metadata/format.ts';
import { METADATA_KEYSPACE_ID, rowKey } from '../metadata/metadata-store.ts';
import { kindOf } from '../record-kinds.ts';
import { decodeJson, encodeJson, verifyChecksum } from '../records.ts';
import { DamageReport, quoted, salvagedName } from './report.ts';
import { VhostCheck } from './vhost.ts';

export interface StoreReport {
  /** One line each. A sound store has none. */
  readonly findings: string[];
  /** The counts are of what can be read. */
  readonly recordCount: number;
  readonly messageCount: number;
}

/** Makes the metadata record of a vhost that has lost its own. */
export type VhostMaker = (name: string, keyspaceId: number) => object;

/** Verifies every record of a store, and copies the sound ones to `salvage` with the repairs that they need. */
export class StoreCheck {
  private recordCount = 0;
  private hasFormat = false;
  private hasFeatures = false;
  private readonly vhostNames = new Map<number, string>();
  private readonly abandonedKeyspaces = new Set<number>();
  private readonly metadata = new DamageReport();
  private readonly vhosts = new Map<number, VhostCheck>();
  private readonly location: string;
  private readonly makeVhost: VhostMaker;
  private readonly salvage: Engine | undefined;

  constructor(location: string, makeVhost: VhostMaker, salvage?: Engine) {
    this.location = location;
    this.makeVhost = makeVhost;
    this.salvage = salvage;
  }

  /** Takes the records in the order of keyspaces and keys. Throws for a store of a newer format. */
  async add(keyspaceId: number, records: readonly StoredRecord[]): Promise<void> {
    // A store from a cluster can list a keyspace as both deleted and in use. The broker then loads it.
    if (this.abandonedKeyspaces.has(keyspaceId) && !this.vhostNames.has(keyspaceId)) return;
    const sound = records.filter((record) =>
      keyspaceId === METADATA_KEYSPACE_ID ? this.addToMetadata(record) : this.addToVhost(keyspaceId, record),
    );
    this.recordCount += sound.length;
    await this.salvage?.keyspace(keyspaceId).commit(sound);
  }

  /** `fileFindings` are faults in the engine's own file. They mean that records may be missing anywhere. */
  async finish(fileFindings: readonly string[]): Promise<StoreReport> {
    const { metadata, salvage, recordCount } = this;
    let findings = [...fileFindings];
    let messageCount = 0;
    for (const [id, vhost] of this.vhosts) {
      const { report } = vhost;
      const name = this.vhostNames.get(id) ?? this.replaceVhost(id);
      messageCount += vhost.finish(fileFindings.length + report.findings.length > 0);
      findings = findings.concat(report.findings.map((finding) => `vhost ${quoted(name)}: ${finding}`));
      await salvage?.keyspace(id).commit(report.repairs);
    }
    if (!this.hasFormat && recordCount > 0) {
      metadata.note("the record of the store's format is lost");
      metadata.put(FORMAT_KEY, encodeFormat(this.hasFeatures ? FEATURE_FORMAT : BASE_FORMAT));
    }
    await salvage?.keyspace(METADATA_KEYSPACE_ID).commit(metadata.repairs);
    return { findings: findings.concat(metadata.findings), recordCount, messageCount };
  }

  /** Returns whether the record is sound. */
  private addToMetadata(record: StoredRecord): boolean {
    const name = record.key.toString('utf8', 1);
    const isSound = tryToRead(record, (payload) => {
      const value = decodeJson<unknown>(payload);
      if (record.key.equals(FORMAT_KEY)) {
        checkFormatVersion(this.location, payload);
        this.hasFormat = true;
      } else if (name.startsWith(`${FEATURE_TABLE}:`)) {
        checkFeatureIsKnown(this.location, value as string);
        this.hasFeatures = true;
      } else if (name.startsWith('vhost:')) {
        const vhost = value as { name: string; keyspaceId: number };
        this.vhostNames.set(vhost.keyspaceId, vhost.name);
      } else if (name.startsWith('abandonedKeyspace:')) {
        this.abandonedKeyspaces.add(value as number);
      }
    });
    if (!isSound) this.metadata.note(`among the users and vhosts, the record ${quoted(name)} is damaged`);
    return isSound;
  }

  /** Returns whether the record is sound. */
  private addToVhost(keyspaceId: number, record: StoredRecord): boolean {
    const vhost = this.vhosts.get(keyspaceId) ?? new VhostCheck();
    this.vhosts.set(keyspaceId, vhost);
    const { key } = record;
    if (isWellFormed(key) && tryToRead(record, (payload) => vhost.add(key, payload))) return true;
    const kind = kindOf(key)?.name.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
    const hex = key.toString('hex');
    vhost.report.note(kind ? `the ${kind} record ${hex} is damaged` : `the record ${hex} is of no known kind`);
    return false;
  }

  private replaceVhost(keyspaceId: number): string {
    const name = salvagedName(keyspaceId);
    const key = rowKey('vhost', JSON.stringify([name]));
    this.metadata.note(`a vhost's name is lost; a salvage calls it ${quoted(name)}`);
    this.metadata.put(key, encodeJson(this.makeVhost(name, keyspaceId)));
    return name;
  }
}

/** False if the checksum is wrong or `read` cannot decode the payload. A newer format is no damage, so that throws. */
function tryToRead({ key, value }: StoredRecord, read: (payload: Buffer) => void): boolean {
  try {
    read(verifyChecksum(key, value));
    return true;
  } catch (error) {
    if (error instanceof StoreUnusable) throw error;
    return false;
  }
}
