import type { KeyRange, Keyspace, StoredRecord, Write } from '../engine.ts';
import type { Queryable, Statement } from './connections.ts';

/** A larger commit takes several statements, since each is copied whole on both sides. */
const STATEMENT_BYTES = 4 * 1024 * 1024;

const BYTEA_TYPE = 17;

/** A `bytea[]` in PostgreSQL's binary form. `pg` would send an array as text, at twice the size. */
export function byteaArray(items: readonly Buffer[]): Buffer {
  const header = [1, 0, BYTEA_TYPE, items.length, 1]; // dimensions, has nulls, type, length, first index
  const array = Buffer.allocUnsafe(items.reduce((bytes, item) => bytes + 4 + item.length, 4 * header.length));
  let at = 0;
  for (const field of header) at = array.writeInt32BE(field, at);
  for (const item of items) {
    at = array.writeInt32BE(item.length, at);
    at += item.copy(array, at);
  }
  return array;
}

/** Keeps the last write of each key, after which their order does not matter, and cuts them into at least one part. */
export function splitWrites(writes: readonly Write[]): [Write[], ...Write[][]] {
  const lastWrites = new Map(writes.map((write) => [write.key.toString('latin1'), write]));
  let part: Write[] = [];
  let bytes = 0;
  const parts: [Write[], ...Write[][]] = [part];
  for (const write of lastWrites.values()) {
    if (bytes >= STATEMENT_BYTES) {
      part = [];
      bytes = 0;
      parts.push(part);
    }
    part.push(write);
    bytes += write.key.length + (write.value?.length ?? 0);
  }
  return parts;
}

/** The arguments of `leveret.write`. */
export function writeArguments(keyspaceId: number, part: readonly Write[]): unknown[] {
  const deleted: Buffer[] = [];
  const keys: Buffer[] = [];
  const values: Buffer[] = [];
  for (const { key, value } of part) {
    (value === undefined ? deleted : keys).push(key);
    if (value !== undefined) values.push(value);
  }
  return [keyspaceId, ...[deleted, keys, values].map(byteaArray)];
}

export function writeStatement(keyspaceId: number, part: readonly Write[]): Statement {
  return { name: 'write', text: 'select leveret.write($1, $2, $3, $4)', values: writeArguments(keyspaceId, part) };
}

/** With an epoch, each read fails unless that lease is still the current one in the snapshot that it reads. */
export function readsOf(database: Queryable, keyspaceId: number, epoch: number | null): Omit<Keyspace, 'commit'> {
  const source = 'from leveret.records where leveret.check_lease($1, $2) and keyspace = $1';
  const select = <Row>(columns: string, { from, to, limit }: KeyRange): Promise<Row[]> => {
    return database.query<Row>({
      name: `${columns}`,
      text: `select ${columns} ${source} and key >= $3 and key < $4 order by key limit $5`,
      values: [keyspaceId, epoch, from, to, Math.min(limit, Number.MAX_SAFE_INTEGER)],
    });
  };
  return {
    async get(key): Promise<Buffer | undefined> {
      const statement = { name: 'get', text: `select value ${source} and key = $3`, values: [keyspaceId, epoch, key] };
      return (await database.query<{ value: Buffer }>(statement))[0]?.value;
    },
    range: (range) => select<StoredRecord>('key, value', range),
    keys: async (range) => (await select<{ key: Buffer }>('key', range)).map(({ key }) => key),
  };
}

export async function keyspaceIdsOf(database: Queryable): Promise<number[]> {
  // Hops through the index, where "distinct" would read all of it.
  const rows = await database.query<{ id: string }>({
    text: `with recursive found (id) as (
        select min(keyspace) from leveret.records
        union all
        select (select min(keyspace) from leveret.records where keyspace > id) from found where id is not null
      ) select id from found where id is not null`,
  });
  return rows.map(({ id }) => Number(id));
}
