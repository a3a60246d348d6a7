// A worker prefetches five jobs and dies whenever it sees the third. Only that one ends as a dead letter.
import { connect } from 'amqplib';

const connection = await connect(process.env.AMQP_URL ?? 'amqp://localhost');
const channel = await connection.createChannel();
await channel.assertQueue('previews.failed');
await channel.assertQueue('previews', {
  deadLetterExchange: '',
  deadLetterRoutingKey: 'previews.failed',
  arguments: { 'x-delivery-limit': 1 },
});
for (const name of ['hare', 'field', 'broken', 'moon', 'burrow']) channel.sendToQueue('previews', Buffer.from(name));
await channel.checkQueue('previews');

/** Resolves when the worker has died, or has done the last job. */
async function runWorker() {
  const worker = await connection.createChannel();
  await worker.prefetch(5);
  await new Promise((end) => {
    let isDead = false;
    worker.consume('previews', (job) => {
      const name = String(job.content);
      isDead ||= name === 'broken';
      if (!isDead) {
        console.log(`resized ${name}`);
        worker.ack(job);
      }
      if (isDead || name === 'burrow') end();
    });
  });
  await worker.close();
}
while ((await channel.checkQueue('previews')).messageCount > 0) await runWorker();

console.log(`gave up on ${(await channel.get('previews.failed', { noAck: true })).content}`);
await connection.close();
