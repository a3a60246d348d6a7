// What one healthy broker cannot show: time passing, an alarm, TLS, and a vhost that is down.
import { execFileSync, spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { describe, expect, onTestFinished } from 'vitest';
import { ManualClock } from '../../src/base/manual-clock.ts';
import { launch } from '../../src/server/launch.ts';
import { BrokerProcess } from '../support/broker-process.ts';
import { fileWith, folderWith } from '../support/folders.ts';
import { noChromium, Tab, test } from './support.ts';

const LOOPBACK = { host: '127.0.0.1', port: 0, managementPort: 0 };

async function serve(config: string[]) {
  const broker = await BrokerProcess.start({ args: ['--config', fileWith(config.join('\n'))] });
  onTestFinished(() => broker.dispose());
  return broker;
}

describe.skipIf(noChromium)('the console on a broker in other conditions (needs Chromium)', () => {
  test('an expired session says so, and logging in again returns to the same view', async ({ browser }) => {
    const networkClock = new ManualClock();
    const server = await launch(LOOPBACK, { networkClock });
    onTestFinished(() => server.close());
    const tab = await Tab.loggedIn(browser, server.managementUrl as string);
    await tab.open('users');
    await tab.row('guest').waitFor();

    networkClock.advance(server.broker.context.settings.sessionLifetimeMs);
    await tab.afterRefresh(() => tab.page.getByText('Your session has expired.').count()).toBe(1);
    await tab.logIn();
    await tab.row('guest').waitFor();
  });

  test('an alarm is shown with its cause, refuses a publish, and goes when it ends', async ({ browser }) => {
    const broker = await serve(['disk_free_limit.absolute = 900000GB']);
    const tab = await Tab.loggedIn(browser, `http://127.0.0.1:${broker.managementPort}`);
    await tab.open('exchanges/~/amq.direct', { tab: 'publish' });
    await tab.press('Publish message');
    await tab.sees('publishers are blocked', tab.page.getByRole('alert'));

    await tab.open('overview');
    await tab.sees('Publishers blocked');
    // There may be other alerts, such as for an answer that is late.
    await tab.sees('low on disk', tab.page.getByRole('alert').filter({ hasText: 'A disk alarm on' }));
    await tab.api('PUT', 'node/disk-free-limit', { bytes: 1 });
    await tab.afterRefresh(() => tab.page.getByText('No alarms').count()).toBe(1);
  });

  test.skipIf(spawnSync('openssl', ['version']).status !== 0)('over TLS the cookie is secure', async ({ browser }) => {
    const folder = folderWith({});
    const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=broker -nodes';
    execFileSync('openssl', `${request} -keyout key.pem -out cert.pem`.split(' '), { cwd: folder, stdio: 'pipe' });
    const broker = await serve([
      'management.ssl.port = 0',
      `management.ssl.certfile = ${join(folder, 'cert.pem')}`,
      `management.ssl.keyfile = ${join(folder, 'key.pem')}`,
    ]);
    const { port } = broker.output.map((line) => JSON.parse(line)).find(({ protocol }) => protocol === 'https');
    const tab = await Tab.loggedIn(browser, `https://127.0.0.1:${port}`);
    await tab.open('overview');

    await tab.sees('No alarms');
    expect(await tab.page.context().cookies()).toMatchObject([{ secure: true, httpOnly: true, sameSite: 'Strict' }]);
  });

  test('an empty list of queues says so when vhosts are down', async ({ browser }) => {
    const server = await launch(LOOPBACK);
    onTestFinished(() => server.close());
    const { vhosts } = server.broker;
    const takeDown = (name: string) => vhosts.unload(vhosts.get(name) ?? expect.fail(name), 'it is down');
    const tab = await Tab.loggedIn(browser, server.managementUrl as string, '');
    await tab.api('PUT', 'vhosts/shop');
    await tab.api('PUT', 'queues/shop/orders', {});
    await takeDown('shop');
    await tab.open('overview');
    await tab.sees('Vhost shop is down', tab.card('Longest queues'));

    await tab.open('queues', { vhost: '/' });
    await tab.sees('No queues yet');
    await takeDown('/');
    await tab.open('overview');
    await tab.afterRefresh(() => tab.card('Longest queues').innerText()).toContain('2 vhosts are down');
  });
});
