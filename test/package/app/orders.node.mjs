import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startTestBroker } from 'leveret/testing';
import cancelledOrders from './orders.cjs';

test('an unpaid order is cancelled', async (context) => {
  context.mock.timers.enable();
  const { body, timedOut } = await cancelledOrders(startTestBroker);
  assert.equal(body, 'order 1');
  assert.match(timedOut, /orders\.cancelled/);
});
