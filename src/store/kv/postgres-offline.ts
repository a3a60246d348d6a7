import { checkKeys, type Engine, type Keyspace, StoreUnusable } from './engine.ts';
import { Connections, type Queryable, type Statement } from './postgres/connections.ts';
import { describeUrl } from './postgres/parameters.ts';
import { keyspaceIdsOf, readsOf, splitWrites, writeStatement } from './postgres/records.ts';
import { prepareSchema, unusableDatabase } from './postgres/schema.ts';

/**
 * Gives `work` the database of a stopped cluster, in one transaction: what it writes is there in full or not at all,
 * and no node can start or join meanwhile.
 */
export async function withStoppedPostgres<T>(url: string, work: (engine: Engine) => Promise<T>): Promise<T> {
  const location = describeUrl(url);
  let connections: Connections | undefined;
  let isWorking = false;
  try {
    connections = new Connections(url, { sessionName: 'leveret migrate', mostConnections: 1 });
    await connections.checkSessionsAreKept();
    return await connections.transaction(async (transaction) => {
      await prepareSchema(transaction);
      await transaction.query({ text: 'set local idle_in_transaction_session_timeout = 0; lock table leveret.nodes' });
      const running = await transaction.query<{ name: string }>({
        text: 'select name from leveret.nodes where expires_at > clock_timestamp() order by name',
      });
      if (running.length > 0) {
        throw new StoreUnusable(`the database ${location} is in use by ${running.map(({ name }) => name).join(', ')}`);
      }
      isWorking = true;
      const result = await work(engineOn(reportingAs(location, transaction), location));
      isWorking = false;
      return result;
    });
  } catch (error) {
    // What fails in `work` may be the other store.
    throw isWorking ? error : unusableDatabase(location, error);
  } finally {
    await connections?.close();
  }
}

function reportingAs(location: string, database: Queryable): Queryable {
  return {
    query: <Row>(statement: Statement): Promise<Row[]> =>
      database.query<Row>(statement).catch((error: unknown) => Promise.reject(unusableDatabase(location, error))),
  };
}

function engineOn(transaction: Queryable, location: string): Engine {
  return {
    location,
    keyspace: (id): Keyspace => ({
      ...readsOf(transaction, id, null),
      async commit(writes): Promise<void> {
        checkKeys(writes);
        for (const part of splitWrites(writes)) await transaction.query(writeStatement(id, part));
      },
    }),
    keyspaceIds: () => keyspaceIdsOf(transaction),
    close: () => Promise.resolve(),
  };
}
