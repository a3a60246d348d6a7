// An outside service takes two calls in 300 ms. The queue keeps to that, however many workers there are.
import { connect } from 'amqplib';

const connection = await connect(process.env.AMQP_URL ?? 'amqp://localhost');
const channel = await connection.createChannel();
await channel.assertQueue('texts', { arguments: { 'x-rate-limit': 2, 'x-rate-interval': 300 } });

const startedAtMs = Date.now();
await channel.consume('texts', async (text) => {
  channel.ack(text);
  console.log(`sent text ${text.content}`);
  if (String(text.content) !== '5') return;
  console.log(`that took ${Date.now() - startedAtMs >= 600 ? 'at least' : 'less than'} 600 ms`);
  await channel.close();
  await connection.close();
});

for (const number of '12345') channel.sendToQueue('texts', Buffer.from(number));
