import { slicesOf } from '../records.ts';
import { ALL_KEYS, type Engine, StoreUnusable } from './engine.ts';

/** With values of one page, a step holds 16 MiB. */
export const RECORDS_PER_STEP = 1000;

export interface CopyProgress {
  readonly records: number;
  readonly bytes: number;
}

/** Copies every record of an engine that nobody is writing to. Returns the totals. */
export async function copyRecords(
  source: Engine,
  target: Pick<Engine, 'keyspace'>,
  onProgress?: (progress: CopyProgress) => void,
): Promise<CopyProgress> {
  let records = 0;
  let bytes = 0;
  for (const id of await source.keyspaceIds()) {
    const destination = target.keyspace(id);
    for await (const step of slicesOf(source.keyspace(id), ALL_KEYS, RECORDS_PER_STEP)) {
      if (step.length === 0) break;
      await destination.commit(step);
      records += step.length;
      for (const { key, value } of step) bytes += key.length + value.length;
      onProgress?.({ records, bytes });
    }
  }
  return { records, bytes };
}

export async function requireEmpty(engine: Engine): Promise<void> {
  if ((await engine.keyspaceIds()).length > 0) {
    throw new StoreUnusable(`${engine.location} already holds a broker's data`);
  }
}
