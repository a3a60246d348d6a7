// Each order schedules its own cancellation. Paying in time takes that message back, so it never arrives.
import { connect } from 'amqplib';

const TIME_TO_PAY_MS = 1000;

const connection = await connect(process.env.AMQP_URL ?? 'amqp://localhost');
const channel = await connection.createChannel();
await channel.assertExchange('deadlines', 'x-delayed-message', { arguments: { 'x-delayed-type': 'direct' } });
await channel.assertQueue('orders.unpaid');
await channel.bindQueue('orders.unpaid', 'deadlines', 'unpaid');

function place(order) {
  const headers = { 'x-delay': TIME_TO_PAY_MS };
  channel.publish('deadlines', 'unpaid', Buffer.from(order), { messageId: order, persistent: true, headers });
  console.log(`${order} placed`);
}

function pay(order) {
  channel.publish('deadlines', '', Buffer.alloc(0), { headers: { 'x-delay-cancel': order } });
  console.log(`${order} paid`);
}

await channel.consume('orders.unpaid', async (order) => {
  console.log(`${order.content} was not paid in time`);
  channel.ack(order);
  await channel.close();
  await connection.close();
});

place('order 1001');
place('order 1002');
pay('order 1001');
