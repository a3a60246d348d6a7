import { once } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import type { ConfirmChannel } from 'amqplib';
import { expect, onTestFinished, vi } from 'vitest';
import { type Api, basic, test } from './support.ts';

const MiB = 1024 * 1024;

/** One page of this queue is larger than the least budget. */
async function fill(api: Api, channel: ConfirmChannel) {
  await channel.assertQueue('big');
  for (let count = 0; count < 9; count++) channel.sendToQueue('big', Buffer.alloc(4 * MiB, 'a'));
  await channel.waitForConfirms();
  vi.spyOn(api.server.broker.resources, 'memoryLimitBytes', 'get').mockReturnValue(100 * MiB);
  api.server.broker.resources.stop();
}

async function askForPage(api: Api): Promise<IncomingMessage> {
  const options = { agent: false, headers: { authorization: basic('guest') } };
  const request = get(`${api.server.managementUrl}/api/queues/%2F/big/messages`, options);
  onTestFinished(() => void request.destroy());
  const [response] = await once(request, 'response');
  return response.on('error', () => undefined);
}

/** Moves the clock on until the promise is settled. */
async function advanceUntil<Value>(api: Api, promise: Promise<Value>) {
  const timer = setInterval(() => api.networkClock.advance(250), 20);
  return promise.finally(() => clearInterval(timer));
}

test('a client that does not read its page gives way to one that does', async ({ api, channel }) => {
  await fill(api, channel);
  const stalled = await askForPage(api);
  expect(await api.status('GET', '/overview')).toBe(200);
  const reader = await advanceUntil(api, askForPage(api));
  expect(JSON.parse(await text(reader)).items).toHaveLength(9);
  await expect(text(stalled)).rejects.toThrow('aborted');
});

test('with nobody waiting, a client may pause', async ({ api, channel }) => {
  await fill(api, channel);
  const paused = await askForPage(api);
  await api.advance('networkClock', 59_000);
  expect(JSON.parse(await text(paused)).items).toHaveLength(9);
});
