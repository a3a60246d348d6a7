import { randomBytes } from 'node:crypto';
import { StoreUnusable } from '../engine.ts';
import { describeFailure, isLockTimeout, type Queryable } from './connections.ts';

/** Rises only for a change that older nodes cannot run beside. They ignore added tables, columns and functions. */
const SCHEMA_VERSION = 1;

/** "leveret" in ASCII: the advisory lock under which nodes that start together take turns. */
const SCHEMA_LOCK = 0x6c_65_76_65_72_65_74n;

/** The keyspace that every node reads and writes. It has a commit number but no holder. */
export const SHARED_KEYSPACE = 0;

/** Tells the nodes to look at the tables now, and not at their next renewal. */
export const CHANGE_CHANNEL = 'leveret';
export const NOTIFY: string = `pg_notify('${CHANGE_CHANNEL}', '')`;

/** The SQLSTATE of a read or a commit under a lease that is no longer the current one. */
export const FENCED = 'LV001';

const SCHEMA = `
  create table leveret.cluster (
    only_row boolean primary key default true check (only_row),
    schema_version integer not null,
    secret bytea not null
  );

  create table leveret.nodes (
    id uuid primary key, -- new at each start
    name text not null unique,
    version text not null, -- of Leveret
    address jsonb not null,
    leaving boolean not null default false,
    expires_at timestamptz not null
  );

  create table leveret.leases (
    keyspace bigint primary key,
    meant_for text, -- the name of the node that should hold it
    holder uuid, -- counts only while that node has its row
    epoch bigint not null default 0,
    commit_number bigint not null default 0
  ) with (fillfactor = 20); -- every commit updates a row, and should find room in the same page
  insert into leveret.leases (keyspace) values (${SHARED_KEYSPACE});

  create table leveret.records (
    keyspace bigint not null,
    key bytea not null,
    value bytea not null,
    primary key (keyspace, key)
  ) with (
    autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_cost_delay = 0, vacuum_truncate = false,
    toast.autovacuum_vacuum_scale_factor = 0.02, toast.autovacuum_vacuum_cost_delay = 0, toast.vacuum_truncate = false
  );
  alter table leveret.records alter value set storage external; -- compressing would cost more than writing

  -- The last change to each record of the shared keyspace.
  create table leveret.shared_changes (
    key bytea primary key,
    commit_number bigint not null,
    node uuid not null
  );

  create function leveret.check_lease(space bigint, lease_epoch bigint) returns boolean language plpgsql stable as $$
  begin
    if lease_epoch is not null and not exists (
      select from leveret.leases where keyspace = space and epoch = lease_epoch
    ) then
      raise 'the lease has passed to another node' using errcode = '${FENCED}';
    end if;
    return true;
  end $$;

  create function leveret.write(space bigint, deleted bytea[], put_keys bytea[], put_values bytea[])
  returns void language plpgsql as $$
  begin
    if cardinality(deleted) > 0 then
      delete from leveret.records where keyspace = space and key = any (deleted);
    end if;
    insert into leveret.records (keyspace, key, value) select space, * from unnest(put_keys, put_values)
      on conflict (keyspace, key) do update set value = excluded.value;
  end $$;

  -- The update locks the lease until the transaction ends, so a takeover comes wholly before or after it.
  create function leveret.number_commit(space bigint, node uuid, lease_epoch bigint, confirmed bigint, number bigint)
  returns void language plpgsql as $$
  begin
    update leveret.leases set commit_number = number
      where keyspace = space and holder = node and epoch = lease_epoch and commit_number between confirmed and number;
    if not found then
      raise 'the lease has passed to another node, or the database has lost commits' using errcode = '${FENCED}';
    end if;
  end $$`;

/** The SQLSTATE with which a node is kept from joining nodes that it could not talk to. */
export const MIXED_LINKS = 'LV002';

/** A trigger, because it must also stop the nodes of 0.1.0, which know nothing of it. Their addresses have no `link`. */
const NODE_CHECKS = `
  alter table leveret.nodes add column features text[]; -- of the stored format, which its release knows

  create function leveret.check_link() returns trigger language plpgsql as $$
  declare
    others text;
  begin
    perform pg_advisory_xact_lock(${SCHEMA_LOCK + 1n});
    select string_agg(name, ', ' order by name) into others from leveret.nodes
      where name <> new.name and expires_at > clock_timestamp() and address -> 'link' is distinct from new.address -> 'link';
    if others is not null then
      raise 'old and new releases of Leveret cannot run together, since only the new ones encrypt the link between '
        'nodes. Stop all old nodes, then start the upgraded ones. Running the other release: %', others
        using errcode = '${MIXED_LINKS}';
    end if;
    return new;
  end $$;
  create trigger check_link before insert on leveret.nodes for each row execute function leveret.check_link()`;

export interface ClusterFacts {
  /** The links between nodes are keyed with it. */
  readonly secret: Buffer;
  /** The number of the last commit to the shared keyspace. */
  readonly sharedNumber: number;
}

/** Makes the tables if they are not there. No other node starts until the transaction ends. */
export async function prepareSchema(transaction: Queryable): Promise<ClusterFacts> {
  await transaction.query({ text: `select pg_advisory_xact_lock(${SCHEMA_LOCK})` }).catch((error: unknown) => {
    throw isLockTimeout(error) ? new Error('`leveret migrate` or a starting node has it locked') : error;
  });
  const [found] = await transaction.query<{ schema: boolean; tables: boolean }>({
    text: `select exists (select from pg_namespace where nspname = 'leveret') as schema,
      exists (select from pg_tables where schemaname = 'leveret' and tablename = 'cluster') as tables`,
  });
  // Not "if not exists", which needs the right to create schemas even when it creates none.
  if (!found?.schema) await transaction.query({ text: 'create schema leveret' });
  if (!found?.tables) {
    await transaction.query({ text: SCHEMA });
    const values = [SCHEMA_VERSION, randomBytes(32)];
    await transaction.query({ text: 'insert into leveret.cluster (schema_version, secret) values ($1, $2)', values });
  }
  const [cluster] = await transaction.query<{ schema_version: number; secret: Buffer }>({
    text: 'select * from leveret.cluster',
  });
  if (cluster?.schema_version !== SCHEMA_VERSION) {
    throw new Error(`its schema has version ${cluster?.schema_version}, and this Leveret reads ${SCHEMA_VERSION}`);
  }
  const [shared] = await transaction.query<{ commit_number: string }>({
    text: `select commit_number from leveret.leases where keyspace = ${SHARED_KEYSPACE}`,
  });
  return { secret: cluster.secret, sharedNumber: Number(shared?.commit_number) };
}

/** As `prepareSchema`, and adds what a running node needs. 0.1.0 can still use the database afterwards. */
export async function prepareSchemaForNode(transaction: Queryable): Promise<ClusterFacts> {
  const facts = await prepareSchema(transaction);
  const found = await transaction.query({ text: "select where to_regproc('leveret.check_link') is not null" });
  if (found.length === 0) await transaction.query({ text: NODE_CHECKS });
  return facts;
}

export function unusableDatabase(location: string, cause: unknown): StoreUnusable {
  if (cause instanceof StoreUnusable) return cause;
  return new StoreUnusable(`cannot use the database ${location}: ${describeFailure(cause)}`, { cause });
}
