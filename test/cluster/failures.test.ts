// Three real nodes under confirmed load. CLUSTER_ROUNDS=10 repeats each failure for a longer run.
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { Workload } from '../crash/workload.ts';
import { hasPostgres, type Postgres, sql, startPostgres } from '../support/postgres.ts';
import { Load } from './load.ts';
import { Cluster, closing, type Node, PATIENTLY } from './nodes.ts';

const repeats = Number(process.env.CLUSTER_ROUNDS ?? 1) - 1;

const health = (node: Node) => node.http('GET', '/health/checks/local-alarms');

/** Each node finds its way back to the database in its own time. */
async function isBack(cluster: Cluster, node: Node) {
  const renewed = 'select from leveret.nodes where name = $1 and expires_at > clock_timestamp()';
  await expect.poll(() => sql(cluster.url, renewed, [node.name]), PATIENTLY).toHaveLength(1);
  await expect.poll(async () => (await health(node)).status, PATIENTLY).toBe(200);
}

describe.skipIf(!hasPostgres)('no confirmed message is lost', { timeout: 120_000, repeats }, () => {
  let postgres: Postgres;
  beforeAll(async () => {
    postgres = await startPostgres();
  });
  afterAll(() => postgres.dispose());

  async function underLoad(server = postgres) {
    const cluster = await Cluster.start(server);
    const { owner, other, others } = await cluster.roles();
    const load = await Load.start(others);
    const resumes = async (failure: string) => {
      const tookMs = await load.progress();
      if (repeats > 0) console.log(`${failure}: confirmed again after ${Math.round(tookMs)} ms`);
    };
    const workload = new Workload('cluster');
    await workload.declare(other.process.url);
    const { ended } = await workload.start(other.process.url);
    await load.progress();
    /** The crash test's audit needs a vhost that has been recovered since its clients began. */
    const audit = async () => {
      expect(await ended).toEqual([]);
      await isBack(cluster, other);
      await Promise.all([load.audit(), workload.audit(other.process.url)]);
    };
    return { cluster, owner, other, load, resumes, audit };
  }

  test('when the owner is killed', async () => {
    const { cluster, owner, resumes, audit } = await underLoad();
    await owner.process.stop('SIGKILL');
    await resumes('kill -9');
    expect((await cluster.roles()).owner).not.toBe(owner);
    await audit();
  });

  test('when the owner freezes for longer than its lease, and then goes on', async () => {
    const { cluster, owner, other, resumes, audit } = await underLoad();
    const direct = await owner.connect();
    const [closed, channel] = [closing(direct), await direct.createConfirmChannel()];
    owner.process.signal('SIGSTOP');
    await resumes('SIGSTOP');

    await (await (await other.connect()).createChannel()).assertQueue('new');
    const answer = new Promise((resolve) =>
      channel.sendToQueue('kept', Buffer.from('late'), { persistent: true }, resolve),
    );
    owner.process.signal('SIGCONT');
    expect(await answer).toBeInstanceOf(Error);
    expect(await closed).toMatchObject({ code: 320 });

    await isBack(cluster, owner);
    await (await (await owner.connect()).createChannel()).checkQueue('new');
    expect((await cluster.roles()).owner).not.toBe(owner);
    await audit();
  });

  test('when the owner is cut off from the database', async () => {
    const { cluster, owner, resumes, audit } = await underLoad();
    const closed = closing(await owner.connect());
    owner.link.cut();
    await resumes('cut link');
    expect(await closed).toMatchObject({ code: 320, message: expect.stringContaining('lease') });
    await expect(owner.connect()).rejects.toThrow();
    expect((await health(owner)).status).toBe(503);
    expect(await owner.http('PUT', '/vhosts/shop')).toMatchObject({
      status: 503,
      body: { reason: expect.stringContaining('cannot renew the lease') },
    });

    owner.link.mend();
    await isBack(cluster, owner);
    await (await (await owner.connect()).createChannel()).checkQueue('kept');
    expect((await cluster.roles()).owner).not.toBe(owner);
    await audit();
  });

  test('when PostgreSQL is away, briefly and then for longer than a lease', async () => {
    const { cluster, load, resumes, audit } = await underLoad();
    await postgres.stop();
    await postgres.start();
    await resumes('restart of PostgreSQL');
    for (const node of cluster.nodes) await isBack(cluster, node);

    const { owner, other, others } = await cluster.roles();
    const closed = closing(await owner.connect());
    await postgres.stop();
    const hasConfirmedMore = load.mark();
    await expect.poll(async () => (await health(other)).status, PATIENTLY).toBe(503);
    expect(await closed).toMatchObject({ code: 320 });
    expect(JSON.stringify((await health(other)).body)).toContain('cannot renew the lease in postgres://leveret@127');
    expect(hasConfirmedMore()).toBe(false);

    // The others would wait only a short while for a slow owner, which leases.test.ts checks.
    for (const { link } of others) link.cut();
    await postgres.start();
    await isBack(cluster, owner);
    for (const { link } of others) link.mend();
    await resumes('return of PostgreSQL');
    expect((await cluster.roles()).owner).toBe(owner);
    await audit();
    expect(cluster.nodes.flatMap(({ process }) => process.output).join()).not.toContain('hunter2');
  });

  test('when a synchronous standby is promoted', async () => {
    const primary = await startPostgres();
    onTestFinished(() => primary.dispose());
    const standby = await primary.startSynchronousStandby();
    onTestFinished(() => standby.dispose());
    const { cluster, owner, resumes, audit } = await underLoad(primary);
    await primary.stop();
    await standby.promote();
    for (const { link } of cluster.nodes) link.targetPort = standby.port;
    cluster.url = cluster.url.replace(`:${primary.port}/`, `:${standby.port}/`);
    await resumes('promotion');
    await owner.process.restart('SIGKILL');
    await audit();
  });

  test('when every node is stopped and started in turn, and no lease has to run out', async () => {
    const cluster = await Cluster.start(postgres);
    const load = await Load.start(cluster.nodes);
    for (const { process } of cluster.nodes) {
      expect(await process.stop('SIGTERM')).toEqual({ code: 0, signal: null });
      expect(await sql(cluster.url, 'select from leveret.nodes')).toHaveLength(2);
      const tookMs = await load.progress();
      if (repeats > 0) console.log(`SIGTERM: confirmed again after ${Math.round(tookMs)} ms`);
      await process.start();
    }
    await load.audit();
  });
});
