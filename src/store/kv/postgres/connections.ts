import { Socket } from 'node:net';
import type { ConnectionOptions as TlsOptions } from 'node:tls';
import pg from 'pg';
import { type Parameters, readParameters } from './parameters.ts';
import { checkDurability, checkSessionsAreKept } from './server-checks.ts';
import { isChoiceTurnedDown, requireChannelBinding, tlsChoices, tlsOptions } from './tls.ts';

/** This is also the longest wait for a free connection, after which the caller tries again. */
const CONNECT_TIMEOUT_MS = 2000;

/** Shorter than a lease, so that a frozen node's open transaction is gone before its vhosts are taken over. */
const IDLE_TRANSACTION_TIMEOUT_MS = 2500;

/** The server does not notice that a waiting statement's connection was cut, and such sessions would fill it up. */
const LOCK_TIMEOUT_MS = 5000;

/** The SQLSTATEs that say nothing about the statement: of the connection, the login, a lock or a restart. */
const PASSING_FAILURE = /^(08|25|28|3D|40|53300|55|57)/;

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
  private readonly parameters: Parameters;
  private readonly config: pg.ClientConfig;
  private readonly tlsChoices: readonly boolean[];
  /** Whether the next connection tries TLS. A fallback holds until the pool is empty. */
  private usesTls = true;
  private tlsOptions: TlsOptions = {};

  /** Throws at a parameter of the URL, or a PG variable, that cannot be honoured. */
  constructor(url: string, { sessionName, mostConnections, queryTimeoutMs, listen }: ConnectionOptions) {
    const { parameters, connectionString } = readParameters(url);
    this.parameters = parameters;
    this.config = {
      connectionString,
      query_timeout: queryTimeoutMs,
      connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
      keepAlive: true,
      keepAliveInitialDelayMillis: 10_000,
      stream: (): Socket => this.newSocket(),
      ...(parameters.sslnegotiation === 'direct' && { sslnegotiation: 'direct' }),
    };
    const isUnixSocket = new pg.Client({ connectionString, ssl: true }).host.startsWith('/');
    this.tlsChoices = isUnixSocket ? [false] : tlsChoices(parameters);
    const newClient = (): pg.Client => this.newClient();
    this.pool = new pg.Pool({
      max: mostConnections,
      connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
      // The pool calls this with `new`, so it cannot be an arrow function.
      Client: function Client(): pg.Client {
        return newClient();
      } as unknown as typeof pg.Client,
      onConnect: async (client): Promise<void> => {
        // Each connection is checked, since the URL may lead to another server after a failover.
        await checkDurability(client, parameters.accept_unsafe);
        await client.query(`${SESSION_SETTINGS}; set application_name = ${pg.escapeLiteral(sessionName)}`);
        if (listen) await client.on('notification', listen.onNotification).query(`listen ${listen.channel}`);
      },
    });
    this.pool.on('error', () => undefined);
  }

  /** Call first: it changes no session, where every other call would leave its settings in one that others share. */
  checkSessionsAreKept(): Promise<void> {
    return checkSessionsAreKept(() =>
      this.connectWithFallback(async () => {
        const client = this.newClient({ query_timeout: CONNECT_TIMEOUT_MS });
        await client.connect();
        return client;
      }),
    );
  }

  async query<Row>(statement: Statement): Promise<Row[]> {
    const client = await this.acquire();
    try {
      const { rows } = await client.query(statement);
      client.release();
      return rows;
    } catch (error) {
      client.release(true);
      throw error;
    }
  }

  async transaction<T>(work: (transaction: Queryable) => Promise<T>): Promise<T> {
    const client = await this.acquire();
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

  private acquire(): Promise<pg.PoolClient> {
    return this.connectWithFallback(() => this.pool.connect());
  }

  /** Tries once for each of the choices that `sslmode` leaves. */
  private async connectWithFallback<Client>(connect: () => Promise<Client>): Promise<Client> {
    const { totalCount, idleCount, options } = this.pool;
    if (totalCount === 0) this.usesTls = this.tlsChoices[0] === true;
    const mayConnect = idleCount === 0 && totalCount < options.max;
    if (mayConnect && this.tlsChoices.includes(true)) this.tlsOptions = tlsOptions(this.parameters);
    const failures: unknown[] = [];
    while (failures.length < this.tlsChoices.length) {
      try {
        return await connect();
      } catch (error) {
        if (!isChoiceTurnedDown(error)) throw error;
        failures.push(error);
      }
    }
    // A refusal by pg_hba.conf says more than that the server has no TLS.
    throw failures.find((error) => error instanceof pg.DatabaseError) ?? failures[0];
  }

  private newClient(config?: pg.ClientConfig): pg.Client {
    const { usesTls, tlsChoices, parameters } = this;
    const enableChannelBinding = usesTls && parameters.channel_binding !== 'disable';
    const client = new pg.Client({
      ...this.config,
      ssl: usesTls && { ...this.tlsOptions },
      enableChannelBinding,
      ...config,
    });
    if (parameters.channel_binding === 'require') requireChannelBinding(client);
    // This hears of a failure before the pool does, which at once connects for the next caller that waits.
    const fallBack = (error: unknown): void => {
      if (tlsChoices.includes(!usesTls) && isChoiceTurnedDown(error)) this.usesTls = !usesTls;
    };
    client.connection.on('error', fallBack).on('errorMessage', fallBack);
    // The query in progress, or the next one, reports a failure.
    return client.on('error', () => undefined);
  }

  private newSocket(): Socket {
    const socket = new Socket();
    this.sockets.add(socket);
    return socket.once('close', () => this.sockets.delete(socket));
  }
}
