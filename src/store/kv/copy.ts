import { ALL_KEYS, type Engine, type Keyspace, type StoredRecord, StoreUnusable } from './engine.ts';

/** With values of one page, a step holds 16 MiB. */
export const RECORDS_PER_STEP = 1000;

export interface CopyProgress {
  readonly records: number;
  readonly bytes: number;
}

async function* stepsOf(keyspace: Keyspace): AsyncGenerator<StoredRecord[]> {
  let from: Buffer = ALL_KEYS.from;
  for (;;) {
    const records = await keyspace.range({ from, to: ALL_KEYS.to, limit: RECORDS_PER_STEP });
    const last = records.at(-1);
    if (last === undefined) return;
    yield records;
    from = Buffer.concat([last.key, Buffer.of(0)]);
  }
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
    for await (const step of stepsOf(source.keyspace(id))) {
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
