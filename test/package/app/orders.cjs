// What each test runner does: an order that is not paid within 30 minutes is cancelled.
const { connect } = require('amqplib');

module.exports = async function cancelledOrders(startTestBroker) {
  const broker = await startTestBroker({
    definitions: { queues: [{ name: 'orders.cancelled', vhost: '/', durable: true }] },
  });
  const connection = await connect(broker.url);
  const channel = await connection.createConfirmChannel();
  await channel.assertQueue('orders', {
    messageTtl: 30 * 60_000,
    deadLetterExchange: '',
    deadLetterRoutingKey: 'orders.cancelled',
  });
  channel.sendToQueue('orders', Buffer.from('order 1'));
  await channel.waitForConfirms();

  await broker.clock.advance(30 * 60_000);
  const { body } = await broker.waitForMessage('orders.cancelled');
  const timedOut = await broker.waitForMessage('orders.paid', { timeoutMs: 10 }).catch((error) => error.message);
  await connection.close();
  await broker.close();
  return { body: body.toString(), timedOut };
};
