// A stream keeps its messages. The broker remembers how far billing has got, and audit reads everything again.
import { connect } from 'amqplib';

const connection = await connect(process.env.AMQP_URL ?? 'amqp://localhost');
const publisher = await connection.createConfirmChannel();
await publisher.assertQueue('order-events', { arguments: { 'x-queue-type': 'stream', 'x-max-age': '7D' } });

async function publish(...events) {
  for (const event of events) publisher.sendToQueue('order-events', Buffer.from(event));
  await publisher.waitForConfirms();
}

/** Reads so many messages under a consumer tag, and leaves. */
async function read(consumerTag, count, args) {
  const channel = await connection.createChannel();
  await channel.prefetch(100); // A stream needs a prefetch count, and acks.
  let remaining = count;
  await new Promise((resolve) => {
    const onMessage = (message) => {
      console.log(`${consumerTag} read ${message.properties.headers['x-stream-offset']}: ${message.content}`);
      channel.ack(message);
      if (--remaining === 0) resolve();
    };
    channel.consume('order-events', onMessage, { consumerTag, arguments: args });
  });
  await channel.close();
}

// x-stream-offset counts only the first time. After that, the stored place does.
const tracked = { 'x-stream-offset': 'first', 'x-stream-automatic-offset-tracking': true };

await publish('order placed', 'order paid');
await read('billing', 2, tracked);
await publish('order shipped');
console.log('billing is back');
await read('billing', 1, tracked);
await read('audit', 3, { 'x-stream-offset': 'first' });

await publisher.deleteQueue('order-events');
await connection.close();
