import { PRODUCT_VERSION } from '../model/product.ts';
import { StoreUnusable } from '../store/kv/engine.ts';
import { Connections, describeFailure, refusalCode } from '../store/kv/postgres/connections.ts';
import { CHANGE_CHANNEL, MIXED_LINKS, NOTIFY, SHARED_KEYSPACE } from '../store/kv/postgres/schema.ts';
import { type Lease, SESSION_PREFIX } from '../store/kv/postgres.ts';
import { FORMAT_FEATURES } from '../store/metadata/format.ts';

const QUERY_TIMEOUT_MS = 3000;

/** Of the protocol between nodes. The database lets no node join beside a live one with another version. */
export const LINK_VERSION = 2;

/** A live node has this one's name, or speaks another version of the link. */
export class JoinRefused extends Error {}

/** An AMQP listener of a node. */
export interface NodeAddress {
  readonly host: string;
  readonly port: number;
  readonly tls: boolean;
  /** The listener demands a header of the PROXY protocol. */
  readonly proxyProtocol?: boolean;
}

export interface NodeIdentity {
  readonly id: string;
  readonly name: string;
  readonly address: NodeAddress;
}

export interface Member extends NodeIdentity {
  /** Its release of Leveret. */
  readonly version: string;
  /** The features of the stored format that its release knows. */
  readonly features: readonly string[] | null;
  /** It is stopping, and takes no more vhosts. */
  readonly leaving: boolean;
}

interface LeaseRow {
  readonly meantFor: string | null;
  /** The id of a member, or null. */
  readonly holder: string | null;
  readonly epoch: number;
}

/** The cluster at one moment. */
export interface View {
  /** By id, in the order of their names. */
  readonly members: ReadonlyMap<string, Member>;
  /** By keyspace id. */
  readonly leases: ReadonlyMap<number, LeaseRow>;
  /** Rises with every change to users, permissions and the list of vhosts. */
  readonly metadataNumber: number;
}

const sessionsOf = (id: string): string => `pg_stat_activity where application_name = '${SESSION_PREFIX}' || ${id}`;

/** One node's statements on the tables of nodes and leases. Every time in them is the database's. */
export class Registry {
  private readonly self: Omit<NodeIdentity, 'address'>;
  private readonly leaseInterval: string;
  /** Renewals have a connection to themselves, so that nothing can hold them up. */
  private readonly heartbeat: Connections;
  private readonly leasing: Connections;

  constructor(url: string, self: Omit<NodeIdentity, 'address'>, leaseMs: number, onChange: () => void) {
    this.self = self;
    this.leaseInterval = `${leaseMs} ms`;
    const options = { sessionName: SESSION_PREFIX + self.id, mostConnections: 1, queryTimeoutMs: QUERY_TIMEOUT_MS };
    this.heartbeat = new Connections(url, {
      ...options,
      listen: { channel: CHANGE_CHANNEL, onNotification: onChange },
    });
    this.leasing = new Connections(url, options);
  }

  /** Takes this name over from a node that has expired or has no session left, which is an earlier run of this one. */
  async join(address: NodeAddress): Promise<void> {
    const { id, name } = this.self;
    const features = Object.keys(FORMAT_FEATURES);
    const statement = {
      text: `insert into leveret.nodes as old (id, name, version, address, features, expires_at)
        values ($1, $2, $3, $4, $5, clock_timestamp() + $6)
        on conflict (name) do update
        set id = $1, version = $3, address = $4, features = $5, leaving = false, expires_at = excluded.expires_at
        where old.expires_at < clock_timestamp() or not exists (select from ${sessionsOf('old.id')})
        returning ${NOTIFY}`,
      values: [id, name, PRODUCT_VERSION, { ...address, link: LINK_VERSION }, features, this.leaseInterval],
    };
    const joined = await this.heartbeat.query(statement).catch((error: unknown) => {
      throw refusalCode(error) === MIXED_LINKS ? new JoinRefused(describeFailure(error)) : error;
    });
    if (joined.length === 0) throw new JoinRefused(`another node is running with the name '${name}'`);
  }

  /** Extends every lease of this node. False if the others have expelled it. */
  async renew(): Promise<boolean> {
    const renewed = await this.heartbeat.query({
      name: 'renew',
      text: 'update leveret.nodes set expires_at = clock_timestamp() + $2 where id = $1 returning id',
      values: [this.self.id, this.leaseInterval],
    });
    return renewed.length > 0;
  }

  /** Removes the nodes whose time is up, which frees their leases, and ends their sessions, which may hold locks. */
  async expelExpired(): Promise<string[]> {
    const expelled = await this.heartbeat.query<{ name: string }>({
      name: 'expel',
      text: `delete from leveret.nodes node
        where id in (select id from leveret.nodes where expires_at < clock_timestamp() for update skip locked)
        returning name, ${NOTIFY},
          (select count(pg_terminate_backend(pid)) from ${sessionsOf('node.id')} and usename = current_user)`,
    });
    return expelled.map(({ name }) => name);
  }

  async view(): Promise<View> {
    type Row = { members: Member[] | null; leases: [number, LeaseRow][] | null; metadata: string };
    const [row] = await this.heartbeat.query<Row>({
      name: 'view',
      text: `select
        (select json_agg(node order by name) from (select id, name, version, address, features, leaving from leveret.nodes) node)
          as members,
        (select json_agg(json_build_array(keyspace, json_build_object('meantFor', meant_for, 'holder', id, 'epoch', epoch)))
          from leveret.leases left join leveret.nodes on id = holder where keyspace <> ${SHARED_KEYSPACE}) as leases,
        commit_number as metadata from leveret.leases where keyspace = ${SHARED_KEYSPACE}`,
    });
    if (row === undefined) throw new StoreUnusable('the table leveret.leases has lost its first row');
    return {
      members: new Map(row.members?.map((member) => [member.id, member])),
      leases: new Map(row.leases),
      metadataNumber: Number(row.metadata),
    };
  }

  /** Takes a lease that no other member holds and nobody has claimed since `seenEpoch`, and starts a new epoch. */
  async claim(keyspaceId: number, seenEpoch: number): Promise<Lease | undefined> {
    const [row] = await this.leasing.query<{ epoch: string; commit_number: string }>({
      text: `insert into leveret.leases as old (keyspace, holder, meant_for, epoch) values ($1, $2, $3, 1)
        on conflict (keyspace) do update set holder = $2, epoch = old.epoch + 1,
          meant_for = coalesce((select name from leveret.nodes where name = old.meant_for and not leaving), $3)
        where old.epoch = $4 and (old.holder = $2 or not exists (select from leveret.nodes where id = old.holder))
        returning epoch, commit_number, ${NOTIFY}`,
      values: [keyspaceId, this.self.id, this.self.name, seenEpoch],
    });
    return row && { keyspaceId, epoch: Number(row.epoch), commitNumber: Number(row.commit_number) };
  }

  async release(keyspaceId: number, epoch: number): Promise<void> {
    await this.leasing.query({
      text: `update leveret.leases set holder = null where keyspace = $1 and epoch = $2 and holder = $3
        returning ${NOTIFY}`,
      values: [keyspaceId, epoch, this.self.id],
    });
  }

  /** The holder sees this, and hands the lease over. */
  async assign(keyspaceId: number, nodeName: string): Promise<void> {
    await this.leasing.query({
      text: `insert into leveret.leases (keyspace, meant_for) values ($1, $2)
        on conflict (keyspace) do update set meant_for = $2 returning ${NOTIFY}`,
      values: [keyspaceId, nodeName],
    });
  }

  async announceLeaving(): Promise<void> {
    const text = `update leveret.nodes set leaving = true where id = $1 returning ${NOTIFY}`;
    await this.leasing.query({ text, values: [this.self.id] });
  }

  async leave(): Promise<void> {
    const text = `delete from leveret.nodes where id = $1 returning ${NOTIFY}`;
    await this.leasing.query({ text, values: [this.self.id] });
  }

  async close(): Promise<void> {
    await Promise.all([this.heartbeat.close(), this.leasing.close()]);
  }
}
