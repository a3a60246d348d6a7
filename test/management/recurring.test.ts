import { expect, test } from 'vitest';
import { brokerWith } from '../compatibility/support.ts';

const HOUR = 3_600_000;

/** A broker whose clock stands at a full hour, with a delayed exchange that leads to the queue `jobs`. */
async function scheduler() {
  const { api, ctl } = await brokerWith();
  await api.advance('messageClock', HOUR - (api.messageClock.now() % HOUR));
  await api.put('/exchanges/%2F/later', { type: 'x-delayed-message', arguments: { 'x-delayed-type': 'fanout' } });
  await api.put('/queues/%2F/jobs');
  await api.post('/bindings/%2F/e/later/q/jobs');
  const fired = async () =>
    (await api.get('/queues/%2F/jobs/messages')).items.map(({ properties }) => properties.headers['x-scheduled-for']);
  return { api, ctl, fired, startMs: api.messageClock.now() };
}

test.for([5, 50_000])('leveretctl makes, lists, runs and removes one of %i bytes', async (bytes) => {
  const { api, ctl, fired, startMs } = await scheduler();
  await ctl(['schedule_message', 'later', 'key', 'job', '0 * * * *', 'x'.repeat(bytes), '--timezone', 'Asia/Tokyo']);
  await api.advance('messageClock', 5);
  await ctl('release_delayed later job');
  expect((await api.get('/delayed/%2F/later')).items).toEqual([
    { message_id: 'job', routing_key: 'key', due_at: startMs + HOUR, cron: '0 * * * *', cron_timezone: 'Asia/Tokyo' },
  ]);
  expect(await ctl('-s list_delayed later')).toMatch(/^job\tkey\t.*:00:00\.000Z\t0 \* \* \* \*\tAsia\/Tokyo\n$/);
  await api.advance('messageClock', HOUR);
  await ctl('cancel_delayed later job');
  await api.advance('messageClock', HOUR);
  expect(await fired()).toEqual([startMs + 5, startMs + HOUR]);
});

test('a replacement that meets an overdue firing does not skip it', async () => {
  const { api, ctl, fired, startMs } = await scheduler();
  const schedule = () => ctl(['schedule_message', 'later', 'key', 'job', '0 * * * *']);
  await schedule();
  // As when the broker is behind with other messages that are due.
  const { scheduler: behind } = api.server.broker.vhosts.get('/').topology.exchanges.get('later');
  behind.isWaiting = true;
  await api.advance('messageClock', HOUR + 5);
  behind.isWaiting = false;
  await schedule();
  await api.advance('messageClock', 0);
  expect(await fired()).toEqual([startMs + HOUR]);
});

test('a wall clock that is set back does not make it fire early', async () => {
  const { api, ctl, fired, startMs } = await scheduler();
  await ctl(['schedule_message', 'later', 'key', 'job', '0 * * * *']);
  api.messageClock.stepWall(-30_000);
  await api.advance('messageClock', HOUR + 29_999);
  expect(await fired()).toEqual([]);
  await api.advance('messageClock', 1);
  expect(await fired()).toEqual([startMs + HOUR]);
});

test.for([5, 50_000])('one of %i bytes follows a wall clock that is set forward', async (bytes) => {
  const { api, ctl, fired, startMs } = await scheduler();
  await ctl(['schedule_message', 'later', 'key', 'job', '0 * * * *', 'x'.repeat(bytes)]);
  api.messageClock.stepWall(HOUR / 2);
  await api.advance('messageClock', 0);
  await api.advance('messageClock', HOUR / 2 - 1);
  expect(await fired()).toEqual([]);
  await api.advance('messageClock', 1);
  expect(await fired()).toEqual([startMs + HOUR]);
  api.messageClock.stepWall(3 * HOUR);
  await api.advance('messageClock', 0);
  expect(await fired()).toEqual([startMs + HOUR, startMs + 2 * HOUR]);
});

test('a publish that makes one is explained as delayed', async () => {
  const { api } = await scheduler();
  const message = {
    routing_key: '',
    payload: '',
    properties: { message_id: 'job', headers: { 'x-cron': '0 * * * *' } },
  };
  expect(await api.post('/exchanges/%2F/later/publish?explain=true', message)).toMatchObject({
    routed: true,
    delayed: true,
  });
});

test('it needs a delayed exchange, and the read permission beside write', async () => {
  const { api, ctl } = await scheduler();
  await expect(ctl(['schedule_message', 'amq.direct', 'key', 'job', '* * * * *'])).rejects.toThrow('is not of type');
  const writer = await api.user('writer', 'management', { write: '.*' });
  for (const headers of [{ 'x-cron': '* * * * *' }, { 'x-delay-replace': true }]) {
    const message = { routing_key: '', payload: '', properties: { message_id: 'job', headers } };
    expect((await writer.send('POST', '/exchanges/%2F/later/publish', message)).body.reason).toContain(
      'ACCESS_REFUSED',
    );
  }
});
