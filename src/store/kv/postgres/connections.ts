import { Socket } from 'node:net';
import pg from 'pg';
import { StoreUnusable } from '../engine.ts';

/** Also the longest wait for a free connection, after which the caller tries again. */
const CONNECT_TIMEOUT_MS = 2000;

/** Shorter than a lease, so that a frozen node's open transaction is gone before its vhosts are taken over. */
const IDLE_TRANSACTION_TIMEOUT_MS = 2500;

/** The server does not notice that a waiting statement's connection was cut, and such sessions would fill it up. */
const LOCK_TIMEOUT_MS = 5000;

/** The SQLSTATEs that say nothing about the statement: of the connection, the login, a lock or a restart. */
const PASSING_FAILURE = /^(08|25|28|3D|40|53300|55|57)/;

const DATABASE_URL =
  /^(?<scheme>postgres(ql)?:\/\/)((?<user>[^:/?#]*)(:[^/?#]*)?@)?(?<place>[^@,/?#]*(\/[^@?#]*)?)(\?(\w+=.*)?)?$/i;

/** These override the server's and the role's defaults. Only `remote_apply` is stronger than `on`. */
const SESSION_SETTINGS = `
  select set_config('synchronous_commit', 'on', false) where current_setting('synchronous_commit') <> 'remote_apply';
  set idle_in_transaction_session_timeout = ${IDLE_TRANSACTION_TIMEOUT_MS};
  set default_transaction_isolation = 'read committed';
  set statement_timeout = 0;
  set lock_timeout = ${LOCK_TIMEOUT_MS};
  set bytea_output = hex;
  -- A queue's table is often empty when it is planned for and large a moment later, so statistics mislead.
  set enable_seqscan = off;
  set enable_bitmapscan = off;
  set jit = off`;

export type Statement = pg.QueryConfig<unknown[]>;

export interface Queryable {
  /** The rows of the result. */
  query<Row>(statement: Statement): Promise<Row[]>;
}

export interface ConnectionOptions {
  /** Shown in `pg_stat_activity`. */
  readonly sessionName: string;
  readonly mostConnections: number;
  readonly queryTimeoutMs?: number;
  readonly listen?: { readonly channel: string; readonly onNotification: () => void };
}

/** The URL without its password, which may also stand among the parameters. Refuses one that cannot be told apart. */
export function describeUrl(url: string): string {
  const { scheme, user, place } = DATABASE_URL.exec(url)?.groups ?? {};
  if (scheme !== undefined) return `${scheme}${user ? `${user}@` : ''}${place}`;
  throw new StoreUnusable(
    'a database URL has the form postgres://USER:PASSWORD@HOST:PORT/DATABASE, with one host, ' +
      'and with %2F, %3F and %23 for any /, ? and # in the password',
  );
}

/** Node gives no message for a host with several addresses, all of which failed. */
export function describeFailure(error: unknown): string {
  return error instanceof AggregateError ? describeFailure(error.errors[0]) : (error as Error).message;
}

/** PostgreSQL's code, if the server refused the statement for what it is. */
export function refusalCode(error: unknown): string | undefined {
  if (!(error instanceof pg.DatabaseError)) return undefined;
  return PASSING_FAILURE.test(error.code ?? '') ? undefined : error.code;
}

export const isLockTimeout = (error: unknown): boolean => error instanceof pg.DatabaseError && error.code === '55P03';

/** A pool that reconnects on demand and can be cut at once, whatever its connections are waiting for. */
export class Connections implements Queryable {
  private readonly pool: pg.Pool;
  private readonly sockets = new Set<Socket>();

  constructor(url: string, { sessionName, mostConnections, queryTimeoutMs, listen }: ConnectionOptions) {
    this.pool = new pg.Pool({
      connectionString: url,
      max: mostConnections,
      query_timeout: queryTimeoutMs,
      connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
      keepAlive: true,
      keepAliveInitialDelayMillis: 10_000,
      stream: (): Socket => this.newSocket(),
      onConnect: async (client): Promise<void> => {
        // The query in progress, or the next one, reports the failure.
        client.on('error', () => undefined);
        await client.query(`${SESSION_SETTINGS}; set application_name = ${pg.escapeLiteral(sessionName)}`);
        if (listen) await client.on('notification', listen.onNotification).query(`listen ${listen.channel}`);
      },
    });
    this.pool.on('error', () => undefined);
  }

  async query<Row>(statement: Statement): Promise<Row[]> {
    return (await this.pool.query(statement)).rows;
  }

  async transaction<T>(work: (transaction: Queryable) => Promise<T>): Promise<T> {
    const client = await this.pool.connect();
    try {
      await client.query('begin');
      const result = await work({ query: async (statement) => (await client.query(statement)).rows });
      await client.query('commit');
      client.release();
      return result;
    } catch (error) {
      // Closing the connection rolls back, and cannot hang.
      client.release(true);
      throw error;
    }
  }

  /** Fails every query in progress. */
  cut(): void {
    for (const socket of this.sockets) socket.destroy();
  }

  async close(): Promise<void> {
    if (this.pool.ending) return;
    const ended = this.pool.end();
    this.cut();
    await ended;
  }

  private newSocket(): Socket {
    const socket = new Socket();
    this.sockets.add(socket);
    return socket.once('close', () => this.sockets.delete(socket));
  }
}
