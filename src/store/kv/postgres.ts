import { randomUUID } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import { ALL_KEYS, checkKeys, type Engine, type Keyspace, OwnershipLost, type Write } from './engine.ts';
import { Connections, describeFailure, refusalCode, type Statement } from './postgres/connections.ts';
import { describeUrl } from './postgres/parameters.ts';
import { keyspaceIdsOf, readsOf, splitWrites, writeArguments, writeStatement } from './postgres/records.ts';
import {
  type ClusterFacts,
  FENCED,
  prepareSchemaForNode,
  SHARED_KEYSPACE,
  unusableDatabase,
} from './postgres/schema.ts';
import { SharedKeyspace } from './postgres/shared-keyspace.ts';

const MOST_CONNECTIONS = 8;
const RETRY_DELAY_MS = 100;
const RECORDS_DROPPED_AT_ONCE = 1000;

/** The start of the name of each session of a node. Its id follows. */
export const SESSION_PREFIX = 'leveret ';

/** The right to one keyspace, as the database granted it. */
export interface Lease {
  readonly keyspaceId: number;
  readonly epoch: number;
  readonly commitNumber: number;
}

interface HeldLease {
  readonly lease: Lease;
  readonly ended: AbortController;
  /** The last commit known to have succeeded, and the last one tried. */
  confirmed: number;
  attempted: number;
}

/**
 * One node's use of a database that several may share. A keyspace other than the shared one can be used from `adopt`
 * to `abandon`; the database checks the lease again with each read and commit.
 */
export class PostgresEngine implements Engine {
  readonly location: string;
  readonly nodeId: string;
  readonly secret: Buffer;
  readonly shared: SharedKeyspace;
  private readonly connections: Connections;
  private readonly held = new Map<number, HeldLease>();
  private readonly commits = new Set<Promise<void>>();

  /** Makes the schema if it is not there. Whatever stands in the way is a `StoreUnusable`. */
  static async open(url: string): Promise<PostgresEngine> {
    const nodeId = randomUUID();
    const location = describeUrl(url);
    const options = { sessionName: SESSION_PREFIX + nodeId, mostConnections: MOST_CONNECTIONS };
    let connections: Connections | undefined;
    try {
      connections = new Connections(url, options);
      await connections.checkSessionsAreKept();
      return new PostgresEngine(location, nodeId, await connections.transaction(prepareSchemaForNode), connections);
    } catch (error) {
      await connections?.close();
      throw unusableDatabase(location, error);
    }
  }

  private constructor(location: string, nodeId: string, facts: ClusterFacts, connections: Connections) {
    this.location = location;
    this.nodeId = nodeId;
    this.secret = facts.secret;
    this.shared = new SharedKeyspace(connections, nodeId, facts.sharedNumber);
    this.connections = connections;
  }

  adopt(lease: Lease): void {
    const { keyspaceId, commitNumber } = lease;
    this.abandon(keyspaceId);
    this.held.set(keyspaceId, {
      lease,
      ended: new AbortController(),
      confirmed: commitNumber,
      attempted: commitNumber,
    });
  }

  abandon(keyspaceId: number): void {
    this.held.get(keyspaceId)?.ended.abort(new OwnershipLost('this node no longer holds the lease'));
    this.held.delete(keyspaceId);
  }

  /** Drops the connections, which may be waiting for a server that is gone. What they were doing is tried again. */
  reconnect(): void {
    this.connections.cut();
  }

  /** A vhost's keyspace is tied to the lease held now. Ask for it again after adopting a later one. */
  keyspace(id: number): Keyspace {
    if (id === SHARED_KEYSPACE) {
      return {
        ...readsOf(this.connections, id, null),
        commit: (writes) => this.track(writes, () => this.shared.commit(writes)),
      };
    }
    const held = this.held.get(id);
    if (held === undefined) throw new OwnershipLost('this node does not hold the lease');
    const query = <Row>(statement: Statement): Promise<Row[]> =>
      this.persist(held, () => this.connections.query<Row>(statement));
    return {
      ...readsOf({ query }, id, held.lease.epoch),
      commit: (writes) => this.track(writes, () => this.commitUnder(held, writes)),
    };
  }

  keyspaceIds(): Promise<number[]> {
    return keyspaceIdsOf(this.connections);
  }

  /** Deletes the records of a keyspace that this node has adopted, and then its lease. */
  async drop(id: number): Promise<void> {
    const keyspace = this.keyspace(id);
    for (let from: Buffer | undefined = ALL_KEYS.from; from !== undefined; ) {
      const keys: Buffer[] = await keyspace.keys({ from, to: ALL_KEYS.to, limit: RECORDS_DROPPED_AT_ONCE });
      await keyspace.commit(keys.map((key) => ({ key, value: undefined })));
      from = keys.at(-1);
    }
    const text = 'delete from leveret.leases where keyspace = $1 and holder = $2';
    await this.connections.query({ text, values: [id, this.nodeId] });
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.commits);
    for (const id of this.held.keys()) this.abandon(id);
    await this.connections.close();
  }

  private async track(writes: readonly Write[], start: () => Promise<void>): Promise<void> {
    checkKeys(writes);
    const commit = start();
    this.commits.add(commit);
    await commit.finally(() => this.commits.delete(commit));
  }

  /**
   * A commit whose answer was lost is sent again under the same number. The database takes it only while its own
   * number lies between the last confirmed one and this. Nothing later has been written then, so applying it twice
   * is the same as once; and a stray first attempt that turns up after a later commit is refused.
   */
  private async commitUnder(held: HeldLease, writes: readonly Write[]): Promise<void> {
    const { keyspaceId, epoch } = held.lease;
    const number = ++held.attempted;
    await this.persist(held, () => this.write(keyspaceId, writes, [epoch, held.confirmed, number]));
    held.confirmed = number;
  }

  /** One round trip, unless the commit is very large. */
  private async write(
    keyspaceId: number,
    writes: readonly Write[],
    numbers: [epoch: number, confirmed: number, number: number],
  ): Promise<void> {
    const [first, ...others] = splitWrites(writes);
    const opening = {
      name: 'commit',
      text: 'select leveret.number_commit($1, $5, $6, $7, $8), leveret.write($1, $2, $3, $4)',
      values: [...writeArguments(keyspaceId, first), this.nodeId, ...numbers],
    };
    if (others.length === 0) {
      await this.connections.query(opening);
      return;
    }
    await this.connections.transaction(async (transaction) => {
      await transaction.query(opening);
      for (const part of others) await transaction.query(writeStatement(keyspaceId, part));
    });
  }

  /** Repeats the attempt through lost connections for as long as the lease holds. */
  private async persist<T>({ ended: { signal } }: HeldLease, attempt: () => Promise<T>): Promise<T> {
    for (;;) {
      signal.throwIfAborted();
      try {
        return await attempt();
      } catch (cause) {
        const code = refusalCode(cause);
        if (code === FENCED) throw new OwnershipLost(describeFailure(cause));
        if (code !== undefined) throw new Error(`${this.location} refuses: ${describeFailure(cause)}`, { cause });
      }
      await delay(RETRY_DELAY_MS);
    }
  }
}
