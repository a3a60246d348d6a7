/* global jest, test, expect */
const cancelledOrders = require('./orders.cjs');

// Before the import, which is the harder case.
jest.useFakeTimers();
const { startTestBroker } = require('leveret/testing');
const { startBroker } = require('leveret');

test('an unpaid order is cancelled', async () => {
  const { body, timedOut } = await cancelledOrders(startTestBroker);
  expect(body).toBe('order 1');
  expect(timedOut).toContain('orders.cancelled');
});

test('a broker with a data folder serves its console', async () => {
  jest.useRealTimers();
  const broker = await startBroker({ port: 0, managementPort: 0, dataDir: 'jest-data' });
  expect(await (await fetch(broker.managementUrl)).text()).toContain('<title>');
  await broker.close();
});
