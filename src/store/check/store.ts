import { KIND, keyOf } from '../keys.ts';
import type { Engine, StoredRecord } from '../kv/engine.ts';
import { BASE_FORMAT, checkFormatVersion, FORMAT_KEY } from '../metadata/format.ts';
import { METADATA_KEYSPACE_ID } from '../metadata/metadata-store.ts';
import { DamagedRecord, decodeJson, encodeJson, verifyChecksum } from '../records.ts';
import { Ledger, quoted, salvagedName } from './ledger.ts';
import { VhostCheck } from './vhost.ts';

export interface StoreReport {
  /** One line each. A sound store has none. */
  readonly findings: string[];
  /** Those that can be read. */
  readonly recordCount: number;
  readonly messageCount: number;
}

/** Makes the catalog's entry for a vhost whose own is lost. */
export type VhostMaker = (name: string, keyspaceId: number) => object;

const KIND_NAMES = new Map<unknown, string>(
  Object.entries(KIND).map(([name, kind]) => [kind, name.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`)]),
);

/** Verifies every record of a store, and copies the sound ones to `salvage` with the repairs that they need. */
export class StoreCheck {
  private recordCount = 0;
  private hasFormat = false;
  private readonly vhostNames = new Map<number, string>();
  private readonly abandonedKeyspaces = new Set<number>();
  private readonly catalog = new Ledger();
  private readonly vhosts = new Map<number, VhostCheck>();
  private readonly location: string;
  private readonly makeVhost: VhostMaker;
  private readonly salvage: Engine | undefined;

  constructor(location: string, makeVhost: VhostMaker, salvage?: Engine) {
    this.location = location;
    this.makeVhost = makeVhost;
    this.salvage = salvage;
  }

  /** In the order of keyspaces and keys. Throws for a store of a newer format. */
  async add(keyspaceId: number, records: readonly StoredRecord[]): Promise<void> {
    if (this.abandonedKeyspaces.has(keyspaceId)) return;
    const sound = records.filter((record) =>
      keyspaceId === METADATA_KEYSPACE_ID ? this.addToCatalog(record) : this.addToVhost(keyspaceId, record),
    );
    this.recordCount += sound.length;
    await this.salvage?.keyspace(keyspaceId).commit(sound);
  }

  /** `fileFindings` are those of the engine. They mean that records may be missing anywhere. */
  async finish(fileFindings: readonly string[]): Promise<StoreReport> {
    const { catalog, salvage, recordCount } = this;
    let findings = [...fileFindings];
    let messageCount = 0;
    for (const [id, vhost] of this.vhosts) {
      const { ledger } = vhost;
      const name = this.vhostNames.get(id) ?? this.replaceVhost(id);
      messageCount += vhost.finish(fileFindings.length + ledger.findings.length > 0);
      findings = findings.concat(ledger.findings.map((finding) => `vhost ${quoted(name)}: ${finding}`));
      await salvage?.keyspace(id).commit(ledger.repairs);
    }
    if (!this.hasFormat && recordCount > 0) {
      catalog.note("the record of the store's format is lost");
      catalog.put(FORMAT_KEY, encodeJson({ formatVersion: BASE_FORMAT }));
    }
    await salvage?.keyspace(METADATA_KEYSPACE_ID).commit(catalog.repairs);
    return { findings: findings.concat(catalog.findings), recordCount, messageCount };
  }

  private addToCatalog(record: StoredRecord): boolean {
    const name = record.key.toString('utf8', 1);
    const payload = payloadOf(record);
    if (!payload) {
      this.catalog.note(`among the users and vhosts, the record ${quoted(name)} is damaged`);
      return false;
    }
    if (record.key.equals(FORMAT_KEY)) {
      checkFormatVersion(this.location, payload);
      this.hasFormat = true;
    } else if (name.startsWith('vhost:')) {
      const vhost = decodeJson<{ name: string; keyspaceId: number }>(payload);
      this.vhostNames.set(vhost.keyspaceId, vhost.name);
    } else if (name.startsWith('abandonedKeyspace:')) {
      this.abandonedKeyspaces.add(decodeJson<number>(payload));
    }
    return true;
  }

  private addToVhost(keyspaceId: number, record: StoredRecord): boolean {
    const vhost = this.vhosts.get(keyspaceId) ?? new VhostCheck();
    this.vhosts.set(keyspaceId, vhost);
    const { key } = record;
    const payload = payloadOf(record);
    if (payload) vhost.add(key, payload);
    else vhost.ledger.note(`the ${KIND_NAMES.get(key[0]) ?? 'unknown'} record ${key.toString('hex')} is damaged`);
    return payload !== undefined;
  }

  private replaceVhost(keyspaceId: number): string {
    const name = salvagedName(keyspaceId);
    const key = Buffer.concat([keyOf(KIND.definition), Buffer.from(`vhost:${JSON.stringify([name])}`)]);
    this.catalog.note(`a vhost's name is lost; a salvage calls it ${quoted(name)}`);
    this.catalog.put(key, encodeJson(this.makeVhost(name, keyspaceId)));
    return name;
  }
}

function payloadOf({ key, value }: StoredRecord): Buffer | undefined {
  try {
    return verifyChecksum(key, value);
  } catch (error) {
    if (error instanceof DamagedRecord) return undefined;
    throw error;
  }
}
