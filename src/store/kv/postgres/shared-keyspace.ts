import { EventEmitter } from 'node:events';
import type { StoredRecord, Write } from '../engine.ts';
import type { Connections, Queryable } from './connections.ts';
import { byteaArray, splitWrites, writeStatement } from './records.ts';
import { NOTIFY, SHARED_KEYSPACE } from './schema.ts';

/** For how many commits, at least, the deletion of a record is remembered. */
const DELETIONS_KEPT_COMMITS = 10_000;

/**
 * Commits to the keyspace that every node writes. Each node works out its changes from a copy in memory, so a write to
 * a record that another node has changed since that copy was read is left out: the first commit wins. Otherwise a node
 * that comes back from an outage could point a vhost at an empty keyspace, or a repeated commit undo a later one.
 */
export class SharedKeyspace {
  /** This node's copy holds every commit up to this one. */
  readNumber: number;
  /** Before a commit resolves, `conflict` gives the keys that it has left with another node's value. */
  readonly events = new EventEmitter<{ conflict: [keys: readonly Buffer[]] }>();
  /** The keys, as Latin-1 text, that each request has changed together. */
  keysOfChanges = (): ReadonlySet<string>[] => [];
  private readonly connections: Connections;
  private readonly nodeId: string;

  constructor(connections: Connections, nodeId: string, readNumber: number) {
    this.connections = connections;
    this.nodeId = nodeId;
    this.readNumber = readNumber;
  }

  async commit(writes: readonly Write[]): Promise<void> {
    let conflicts: Buffer[] = [];
    await this.connections.transaction(async (transaction) => {
      // The update locks the row, so the nodes' commits take turns.
      const [row] = await transaction.query<{ commit_number: string }>({
        text: `update leveret.leases set commit_number = commit_number + 1 where keyspace = ${SHARED_KEYSPACE}
          returning commit_number, ${NOTIFY}`,
      });
      const number = Number(row?.commit_number);
      const lost = await this.lostDeletions(transaction, writes);
      const [kept, leftOut] = this.withoutChangesTo(lost, writes);
      conflicts = [...lost, ...leftOut.map(({ key }) => key)];
      for (const part of splitWrites(kept)) {
        const allowed = await this.claimKeys(transaction, part, number);
        await transaction.query(writeStatement(SHARED_KEYSPACE, allowed));
        if (allowed.length < part.length) conflicts = conflicts.concat(await keysThatDiffer(transaction, part));
      }
      if (number % DELETIONS_KEPT_COMMITS === 0) await forgetDeletions(transaction, number - DELETIONS_KEPT_COMMITS);
    });
    if (conflicts.length > 0) this.events.emit('conflict', conflicts);
  }

  /** The records that these writes would delete, and that another node has written since this node's copy was read. */
  private async lostDeletions(transaction: Queryable, writes: readonly Write[]): Promise<Buffer[]> {
    const keys = writes.filter(({ value }) => value === undefined).map(({ key }) => key);
    if (keys.length === 0) return [];
    const rows = await transaction.query<{ key: Buffer }>({
      text: `select key from leveret.shared_changes change join leveret.records record using (key)
        where record.keyspace = ${SHARED_KEYSPACE} and key = any($1::bytea[])
        and change.node <> $2 and change.commit_number > $3`,
      values: [byteaArray(keys), this.nodeId, this.readNumber],
    });
    return rows.map(({ key }) => key);
  }

  /** A deletion is left out with all that its request has changed, or a user would stay without their permissions. */
  private withoutChangesTo(lost: readonly Buffer[], writes: readonly Write[]): [kept: Write[], leftOut: Write[]] {
    const lostKeys = lost.map((key) => key.toString('latin1'));
    const changes = this.keysOfChanges().filter((keys) => lostKeys.some((key) => keys.has(key)));
    const isLeftOut = ({ key }: Write): boolean => changes.some((keys) => keys.has(key.toString('latin1')));
    return [writes.filter((write) => !isLeftOut(write)), writes.filter(isLeftOut)];
  }

  /** Notes this commit as the last change of each record that it may write, and returns those writes. */
  private async claimKeys(transaction: Queryable, writes: readonly Write[], number: number): Promise<Write[]> {
    const marked = await transaction.query<{ key: Buffer }>({
      text: `insert into leveret.shared_changes as old (key, commit_number, node) select unnest($1::bytea[]), $2, $3
        on conflict (key) do update set commit_number = $2, node = $3 where old.node = $3 or old.commit_number <= $4
        returning key`,
      values: [byteaArray(writes.map(({ key }) => key)), number, this.nodeId, this.readNumber],
    });
    const keys = new Set(marked.map(({ key }) => key.toString('latin1')));
    return writes.filter(({ key }) => keys.has(key.toString('latin1')));
  }
}

/** Two nodes that make the same change do not conflict. */
async function keysThatDiffer(transaction: Queryable, writes: readonly Write[]): Promise<Buffer[]> {
  const rows = await transaction.query<StoredRecord>({
    text: `select key, value from leveret.records where keyspace = ${SHARED_KEYSPACE} and key = any($1::bytea[])`,
    values: [byteaArray(writes.map(({ key }) => key))],
  });
  const stored = new Map(rows.map(({ key, value }) => [key.toString('latin1'), value.toString('latin1')]));
  return writes
    .filter(({ key, value }) => stored.get(key.toString('latin1')) !== value?.toString('latin1'))
    .map(({ key }) => key);
}

async function forgetDeletions(transaction: Queryable, upToNumber: number): Promise<void> {
  await transaction.query({
    text: `delete from leveret.shared_changes change where commit_number <= $1
      and not exists (select from leveret.records where keyspace = ${SHARED_KEYSPACE} and key = change.key)`,
    values: [upToNumber],
  });
}
