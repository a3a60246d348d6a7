// Three workers share a queue, and each customer's events are still handled in order, even when one fails at first.
import { connect } from 'amqplib';

const CUSTOMERS = ['hazel', 'fiver'];
const EVENTS = ['placed', 'paid', 'shipped'];

const connection = await connect(process.env.AMQP_URL ?? 'amqp://localhost');
const channel = await connection.createChannel();
await channel.assertQueue('orders.events', {
  arguments: { 'x-group-by': 'header:customer', 'x-delayed-retry-min': 100 },
});

let left = CUSTOMERS.length * EVENTS.length;
async function work(event) {
  const { customer } = event.properties.headers;
  if (customer === 'hazel' && String(event.content) === 'placed' && !event.fields.redelivered) {
    channel.nack(event);
    return;
  }
  console.log(`${customer} ${event.content}`);
  channel.ack(event);
  if (--left > 0) return;
  await channel.close();
  await connection.close();
}
for (let worker = 0; worker < 3; worker++) await channel.consume('orders.events', work);

for (const customer of CUSTOMERS) {
  for (const event of EVENTS) {
    channel.sendToQueue('orders.events', Buffer.from(event), { persistent: true, headers: { customer } });
  }
}
