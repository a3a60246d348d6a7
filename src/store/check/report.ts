import type { Write } from '../kv/engine.ts';
import { addChecksum, CHECKSUM_BYTES } from '../records.ts';

/** What is wrong in one keyspace, and the writes that make a copy of its sound records whole. */
export class DamageReport {
  readonly findings: string[] = [];
  readonly repairs: Write[] = [];

  note(finding: string): void {
    this.findings.push(finding);
  }

  put(key: Buffer, payload: Buffer): void {
    this.repairs.push({ key, value: addChecksum(key, payload, Buffer.allocUnsafe(payload.length + CHECKSUM_BYTES)) });
  }

  delete(key: Buffer): void {
    this.repairs.push({ key, value: undefined });
  }
}

/** The name of a vhost or queue whose own record is lost. */
export const salvagedName = (id: number): string => `salvaged-${id}`;

/** Keeps a name on one line, whatever it holds. */
export const quoted = (name: string): string => JSON.stringify(name);

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;
