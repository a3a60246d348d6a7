// A server, or a proxy before it, with which a commit or a lease would not mean what Leveret promises.
import type pg from 'pg';

/** With any other value, a crash of the database's machine can lose or corrupt commits that were answered. */
const SAFE_SETTINGS = { fsync: 'on', full_page_writes: 'on', data_sync_retry: 'off' };

/** `accepted` names the settings that the operator answers for, with commas between them. */
export async function checkDurability(client: pg.ClientBase, accepted = ''): Promise<void> {
  const { rows } = await client.query<{ name: string; setting: string }>(
    'select key as name, current_setting(key) as setting from json_each_text($1) where current_setting(key) <> value',
    [SAFE_SETTINGS],
  );
  const unsafe = rows.filter(({ name }) => !accepted.split(',').includes(name));
  if (unsafe.length === 0) return;
  throw new Error(
    `it runs with ${unsafe.map(({ name, setting }) => `${name} = ${setting}`).join(' and ')}, so a power cut can lose ` +
      `confirmed messages; change that, or add accept_unsafe=${rows.map(({ name }) => name).join()} to the URL`,
  );
}

/**
 * Refuses a pooler that lends a session for one transaction or statement at a time. The settings, prepared statements
 * and notifications of a node would be lost. Such a pooler gives two idle clients one session, or one client several.
 */
export async function checkSessionsAreKept(connect: () => Promise<pg.Client>): Promise<void> {
  const clients: pg.Client[] = [];
  const open = async (): Promise<pg.Client> => {
    const client = await connect();
    clients.push(client);
    return client;
  };
  const sessionOf = async (client: pg.Client): Promise<number | undefined> =>
    (await client.query<{ pid: number }>('select pg_backend_pid() as pid')).rows[0]?.pid;
  try {
    const first = await open();
    const session = await sessionOf(first);
    // A pooler makes up the process id that it gives a client, so the true one means a direct connection.
    if (Reflect.get(first, 'processID') === session) return;
    const isShared = (await sessionOf(await open())) === session;
    if (!isShared && (await sessionOf(first)) === session && (await sessionOf(first)) === session) return;
    throw new Error(
      'it is behind a pooler in transaction or statement mode; connect directly, or use pool_mode = session',
    );
  } finally {
    for (const client of clients) void client.end();
  }
}
