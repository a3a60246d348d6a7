// An order waits in a queue that nobody reads. When its time is up, it is dead-lettered to one that somebody does.
import { connect } from 'amqplib';

const TIME_TO_PAY_MS = 500;

const connection = await connect(process.env.AMQP_URL ?? 'amqp://localhost');
const channel = await connection.createChannel();
await channel.assertQueue('orders.overdue');
await channel.assertQueue('orders.waiting', {
  messageTtl: TIME_TO_PAY_MS,
  deadLetterExchange: '',
  deadLetterRoutingKey: 'orders.overdue',
});

await channel.consume('orders.overdue', async (order) => {
  const [{ reason, queue }] = order.properties.headers['x-death'];
  console.log(`${order.content} ${reason} in ${queue}`);
  channel.ack(order);
  await channel.close();
  await connection.close();
});

channel.sendToQueue('orders.waiting', Buffer.from('order 1001'), { persistent: true });
console.log('order 1001 placed');
