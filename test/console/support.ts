// The built console in Debian's Chromium, served by the real `leveret serve`. Each test has a vhost to itself.
import { setTimeout as delay } from 'node:timers/promises';
import { type ChannelModel, type ConfirmChannel, connect } from 'amqplib';
import { type Browser, chromium, type Locator, type Page } from 'playwright-core';
import { test as base, expect, onTestFinished } from 'vitest';
import { BrokerProcess } from '../support/broker-process.ts';
import { CHROMIUM, isInstalled } from '../support/programs.ts';

export const PATIENCE_MS = 30_000;
const REFRESH_MS = 5000;

export const noChromium = !isInstalled(CHROMIUM);
export const FULL_ACCESS = { configure: '.*', write: '.*', read: '.*' };

/** One browser tab, and the API for what a test sets up or checks behind its back. */
export class Tab {
  readonly page: Page;
  readonly origin: string;
  readonly vhost: string;

  constructor(page: Page, origin: string, vhost: string) {
    this.page = page;
    this.origin = origin;
    this.vhost = vhost;
  }

  /** A tab for a broker that the test has started itself. */
  static async loggedIn(browser: Browser, origin: string, vhost = '/'): Promise<Tab> {
    const tab = new Tab(await browser.newPage({ ignoreHTTPSErrors: true }), origin, vhost);
    onTestFinished(() => tab.page.close());
    tab.page.setDefaultTimeout(PATIENCE_MS);
    await tab.page.clock.install();
    await tab.startSession();
    return tab;
  }

  get dialog(): Locator {
    return this.page.getByRole('dialog');
  }

  /** `~` in the path stands for the test's vhost. */
  async api(method: string, path: string, body?: unknown) {
    const response = await fetch(`${this.origin}/api/${path.replace('~', encodeURIComponent(this.vhost))}`, {
      method,
      headers: { authorization: `Basic ${btoa('guest:guest')}`, 'content-type': 'application/json' },
      body: JSON.stringify(body),
    });
    const text = await response.text();
    if (method !== 'GET') expect(response.ok, text).toBe(true);
    return response.ok && text ? JSON.parse(text) : undefined;
  }

  /** The password is the name. The user goes when the test ends. */
  async addUser(name: string, tags: string, permission?: object): Promise<void> {
    await this.api('PUT', `users/${name}`, { password: name, tags });
    onTestFinished(() => this.api('DELETE', `users/${name}`));
    if (permission) await this.api('PUT', `permissions/~/${name}`, permission);
  }

  /** Holds the page's next such request back. Resolves, once it is made, with the function that lets it through. */
  holdNext(method: string): Promise<() => Promise<void>> {
    return new Promise((resolve) => {
      void this.page.route('**/api/**', (route) =>
        route.request().method() === method ? resolve(() => route.continue()) : route.continue(),
      );
    });
  }

  async download(button: string) {
    const [file] = await Promise.all([this.page.waitForEvent('download'), this.press(button)]);
    return { name: file.suggestedFilename(), bytes: Buffer.concat(await (await file.createReadStream()).toArray()) };
  }

  async open(view: string, query: Record<string, string> = {}): Promise<void> {
    const search = new URLSearchParams({ vhost: this.vhost, ...query });
    await this.page.goto(`${this.origin}/#/${view.replace('~', encodeURIComponent(this.vhost))}?${search}`);
  }

  async logIn(username = 'guest', password = username): Promise<void> {
    await this.fill({ Username: username, Password: password });
    await this.press('Log in');
  }

  /** Logs in without the form. */
  async startSession(username = 'guest'): Promise<void> {
    await this.page.request.post(`${this.origin}/api/session`, {
      headers: { 'X-Leveret-Console': '1' },
      data: { username, password: username },
      failOnStatusCode: true,
    });
  }

  /** The dialog while one is open, as for a user. */
  async #front(): Promise<Page | Locator> {
    return (await this.dialog.count()) > 0 ? this.dialog : this.page;
  }

  async fill(fields: Record<string, string>): Promise<void> {
    const front = await this.#front();
    for (const [label, text] of Object.entries(fields)) await front.getByLabel(label, { exact: true }).fill(text);
  }

  async choose(label: string, value: string): Promise<void> {
    await (await this.#front()).getByLabel(label, { exact: true }).selectOption(value);
  }

  async press(name: string): Promise<void> {
    await (await this.#front()).getByRole('button', { name, exact: true }).click();
  }

  /** Submits the dialog and waits until it has closed. */
  async submit(name: string): Promise<void> {
    await this.press(name);
    await this.dialog.waitFor({ state: 'hidden' });
  }

  async follow(name: string): Promise<void> {
    await this.page.getByRole('main').getByRole('link', { name, exact: true }).first().click();
  }

  /** Waits for this text to be on the screen. */
  async sees(text: string | RegExp, within: Page | Locator = this.page): Promise<void> {
    await within.getByText(text).filter({ visible: true }).first().waitFor();
  }

  card(name: string): Locator {
    return this.page.getByRole('region', { name, exact: true });
  }

  row(text: string): Locator {
    return this.page.getByRole('row').filter({ hasText: text });
  }

  /** Runs the page's clock from one refresh to the next until `read` gives what is expected. */
  afterRefresh<T>(read: () => Promise<T>) {
    let pauseMs = 20;
    return eventually(async () => {
      await this.page.clock.fastForward(REFRESH_MS);
      // The page gives up on a request after two leaps, so a slow broker needs longer and longer between them.
      await delay(pauseMs);
      pauseMs = Math.min(pauseMs * 1.5, 1000);
      return read();
    });
  }
}

export const eventually = <T>(read: () => Promise<T>) => expect.poll(read);

interface Fixtures {
  browser: Browser;
  broker: BrokerProcess;
  /** At the login form. */
  visitor: Tab;
  /** Logged in as an administrator. */
  tab: Tab;
  connection: ChannelModel;
  channel: ConfirmChannel;
}

/** Fails on an uncaught error, on anything that the content security policy blocks, and on a request elsewhere. */
export const test = base.extend<Fixtures>({
  browser: [
    // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's dependencies from this pattern
    async ({}, use) => {
      const browser = await chromium.launch({ executablePath: CHROMIUM });
      await use(browser);
      await browser.close();
    },
    { scope: 'worker' },
  ],
  broker: [
    // biome-ignore lint/correctness/noEmptyPattern: as above
    async ({}, use) => {
      const broker = await BrokerProcess.start();
      await use(broker);
      await broker.dispose();
    },
    { scope: 'file' },
  ],
  visitor: async ({ browser, broker, task }, use) => {
    const page = await browser.newPage({ reducedMotion: 'reduce', viewport: { width: 1280, height: 900 } });
    const tab = new Tab(page, `http://127.0.0.1:${broker.managementPort}`, `shop/${task.id}`);
    const faults: string[] = [];
    page.setDefaultTimeout(PATIENCE_MS);
    page.on('pageerror', (error) => faults.push(error.message));
    page.on('console', (line) => {
      if (line.type() === 'error' && !line.text().startsWith('Failed to load resource')) faults.push(line.text());
    });
    page.on('request', (request) => {
      if (new URL(request.url()).origin !== tab.origin) faults.push(`A request to ${request.url()}`);
    });
    await page.clock.install();
    await tab.api('PUT', 'vhosts/~', {});
    await tab.api('PUT', 'permissions/~/guest', FULL_ACCESS);
    await use(tab);
    await page.close();
    expect(faults).toEqual([]);
  },
  tab: async ({ visitor }, use) => {
    await visitor.startSession();
    await use(visitor);
  },
  connection: async ({ broker, visitor }, use) => {
    const connection = await connect(`${broker.url}/${encodeURIComponent(visitor.vhost)}`, {
      noDelay: true,
      clientProperties: { connection_name: 'checkout' },
    });
    connection.on('error', () => {}); // Some tests close it from the console.
    await use(connection);
    await connection.close().catch(() => {});
  },
  channel: async ({ connection }, use) => use(await connection.createConfirmChannel()),
});
