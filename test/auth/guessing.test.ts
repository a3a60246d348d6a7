import { connect } from 'amqplib';
import { expect } from 'vitest';
import { yieldTurn } from '../../src/base/clock.ts';
import { ManualClock } from '../../src/base/manual-clock.ts';
import type { AuthBackend } from '../../src/broker/auth/backend.ts';
import { Logins } from '../../src/broker/auth/logins.ts';
import { Events } from '../../src/broker/events.ts';
import { basic, test } from '../management/support.ts';

/** Logins against a backend that takes `latencyMs` to answer. */
function loginsWith(latencyMs: number) {
  const clock = new ManualClock(0);
  const backend = {
    password: 'right',
    checked: [] as string[],
    async authenticate({ username, password }) {
      this.checked.push(password);
      if (latencyMs > 0) await new Promise((resolve) => clock.at(clock.now() + latencyMs, resolve));
      if (password === 'outage') throw new Error('the provider is down');
      return password === this.password ? { principal: { name: username } } : { refusal: 'wrong' };
    },
  };
  const logins = new Logins(backend as unknown as AuthBackend, [], clock, new Events());
  const attempt = async (password: string, host = '192.0.2.7') => {
    const startMs = clock.now();
    const login = await logins.logIn({ kind: 'password', username: 'ann', password }, { host, isLocal: false });
    return { ...login, isIn: 'principal' in login, tookMs: clock.now() - startMs };
  };
  const pass = async (durationMs: number) => {
    const endMs = clock.now() + durationMs;
    for (await yieldTurn(); clock.now() < endMs; await yieldTurn()) {
      clock.advance(Math.min(clock.nextDueAtMs, endMs) - clock.now());
    }
  };
  return { backend, attempt, pass };
}

test.for([0, 20])(
  'clients that retry old passwords do not hold up the right one (check of %i ms)',
  async (latencyMs) => {
    const { attempt, pass } = loginsWith(latencyMs);
    const rightOnes = [];
    for (let second = 0; second < 60; second++) {
      for (let client = 0; client < 10; client++) void attempt(`old ${client}`);
      if (second >= 1) rightOnes.push(attempt('right'));
      await pass(1000);
    }
    for (const login of await Promise.all(rightOnes)) expect(login).toMatchObject({ isIn: true, tookMs: latencyMs });
  },
);

test.for([0, 20])('a flood of guesses is checked at 20 a second at most (check of %i ms)', async (latencyMs) => {
  const { backend, attempt, pass } = loginsWith(latencyMs);
  void attempt('right');
  await pass(latencyMs);
  for (let guess = 0; guess < 1000; guess++) void attempt(`guess ${guess}`);
  let isAnswered = false;
  const right = attempt('right').finally(() => (isAnswered = true));
  const elsewhere = attempt('right', '192.0.2.8');
  await pass(1000);
  expect(backend.checked.filter((password) => password !== 'right').length).toBeLessThanOrEqual(6 + 20);
  // A quick answer would tell a guesser that this one is right, without waiting for the refusals.
  expect(isAnswered).toBe(false);
  expect(await elsewhere).toMatchObject({ isIn: true, tookMs: latencyMs });
  await pass(7000);
  expect((await right).isIn).toBe(true);
});

test('steady guessing slows to one check in three seconds, whatever logins succeed meanwhile', async () => {
  const { backend, attempt, pass } = loginsWith(0);
  const guessFor = async (seconds: number, label: string) => {
    for (let second = 0; second < seconds; second++) {
      for (let guess = 0; guess < 10; guess++) void attempt(`${label} ${second} ${guess}`);
      void attempt('right');
      await pass(1000);
    }
  };
  await guessFor(900, 'early');
  backend.checked = [];
  await guessFor(30, 'late');
  expect(backend.checked.filter((password) => password !== 'right').length).toBeLessThanOrEqual(10);

  await pass(11 * 60_000);
  expect(await attempt('a typo')).toMatchObject({ isIn: false, tookMs: 0 });
});

test('refusals are held back after five, and a password that was wrong works once it is set', async () => {
  const { backend, attempt, pass } = loginsWith(0);
  const waits = [];
  for (let count = 0; count < 12; count++) {
    const login = attempt('next');
    await pass(3000);
    waits.push((await login).tookMs);
  }
  expect(waits).toEqual([0, 0, 0, 0, 0, 100, 200, 400, 800, 1600, 3000, 3000]);
  backend.password = 'next';
  expect(await attempt('next')).toMatchObject({ isIn: true, tookMs: 0 });
});

test('many logins with the right password do not queue behind a slow backend', async () => {
  const { attempt, pass } = loginsWith(100);
  const logins = Array.from({ length: 500 }, () => attempt('right'));
  await pass(200);
  expect((await Promise.all(logins)).every(({ isIn }) => isIn)).toBe(true);
});

test('a backend that fails refuses the login with the cause', async () => {
  const { attempt } = loginsWith(0);
  expect(await attempt('outage')).toMatchObject({ refusal: expect.stringContaining('the provider is down') });
  expect((await attempt('right')).isIn).toBe(true);
});

test('the right password gets in over AMQP and HTTP while refusals of an old one are held back', async ({ api }) => {
  const ann = await api.user('ann', 'management', { read: '.*' });
  const old = api.with({ authorization: basic('ann', 'old') });
  for (let count = 0; count < 5; count++) expect(await old.status('GET', '/whoami')).toBe(401);
  let refused = 0;
  for (let count = 0; count < 10; count++)
    connect(`amqp://ann:old@127.0.0.1:${api.server.port}`).catch(() => refused++);

  await (await api.connect('ann')).createChannel();
  expect(await ann.status('GET', '/whoami')).toBe(200);
  expect(refused).toBe(0);
  await expect.poll(() => api.advance('networkClock', 1000).then(() => refused)).toBe(10);
});
