// A request names where its answer should go. With direct reply-to, the caller needs no queue for that.
import { randomUUID } from 'node:crypto';
import { connect } from 'amqplib';

const connection = await connect(process.env.AMQP_URL ?? 'amqp://localhost');

const server = await connection.createChannel();
await server.assertQueue('square', { autoDelete: true });
await server.consume('square', (request) => {
  const { replyTo, correlationId } = request.properties;
  server.sendToQueue(replyTo, Buffer.from(String(Number(request.content) ** 2)), { correlationId });
  server.ack(request);
});

const client = await connection.createChannel();
const replyTo = 'amq.rabbitmq.reply-to';
const calls = new Map();
await client.consume(
  replyTo,
  ({ properties: { correlationId }, content }) => {
    calls.get(correlationId)?.(Number(content));
    calls.delete(correlationId);
  },
  { noAck: true },
);

function square(number) {
  const correlationId = randomUUID();
  client.sendToQueue('square', Buffer.from(String(number)), { replyTo, correlationId });
  return new Promise((resolve) => calls.set(correlationId, resolve));
}

console.log(`7 squared is ${await square(7)}`);
console.log(`12 squared is ${await square(12)}`);
await connection.close();
