import { StoreCheck } from '../../src/store/check/store.ts';
import { keyOf, under } from '../../src/store/keys.ts';
import { ALL_KEYS, type Engine, type StoredRecord } from '../../src/store/kv/engine.ts';
import { MemoryEngine } from '../../src/store/kv/memory.ts';

/** Those of the first vhost. */
export const recordsOf = (disk: Engine, kind: number) =>
  disk.keyspace(1).range({ ...under(keyOf(kind)), limit: Infinity });

export const garble = (disk: Engine, record: StoredRecord | undefined) =>
  disk.keyspace(1).commit([{ key: record?.key as Buffer, value: Buffer.from('garbled') }]);

export async function check(disk: Engine, salvage?: Engine) {
  const storeCheck = new StoreCheck(disk.location, () => ({}), salvage);
  for (const id of await disk.keyspaceIds()) {
    await storeCheck.add(id, await disk.keyspace(id).range({ ...ALL_KEYS, limit: Infinity }));
  }
  return storeCheck.finish([]);
}

/** Puts the salvaged records in the place of the vhost's, and returns the findings. */
export async function salvageInPlace(disk: Engine): Promise<string[]> {
  const salvaged = new MemoryEngine();
  const { findings } = await check(disk, salvaged);
  const all = { ...ALL_KEYS, limit: Infinity };
  const deletions = (await disk.keyspace(1).keys(all)).map((key) => ({ key, value: undefined }));
  await disk.keyspace(1).commit([...deletions, ...(await salvaged.keyspace(1).range(all))]);
  return findings;
}
