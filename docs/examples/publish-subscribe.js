// Each subscriber has a queue of its own, and gets a copy of the events that match its pattern.
import { connect } from 'amqplib';

const connection = await connect(process.env.AMQP_URL ?? 'amqp://localhost');
const channel = await connection.createChannel();
await channel.assertExchange('shop', 'topic', { autoDelete: true });

let remaining = 3;

async function subscribe(name, pattern) {
  const { queue } = await channel.assertQueue('', { exclusive: true });
  await channel.bindQueue(queue, 'shop', pattern);
  await channel.consume(
    queue,
    (event) => {
      console.log(`${name} saw ${event.fields.routingKey}: ${event.content}`);
      if (--remaining === 0) connection.close();
    },
    { noAck: true },
  );
}

await subscribe('warehouse', 'order.*');
await subscribe('audit', '#');

channel.publish('shop', 'order.placed', Buffer.from('3 carrots'));
channel.publish('shop', 'customer.joined', Buffer.from('Hazel'));
