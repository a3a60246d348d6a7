// Two workers share the jobs. Each takes one at a time, and a job leaves the queue only when it is acked.
import { connect } from 'amqplib';

const connection = await connect(process.env.AMQP_URL ?? 'amqp://localhost');
const channel = await connection.createChannel();
await channel.assertQueue('thumbnails');
await channel.prefetch(1);

const photos = ['hare.jpg', 'field.jpg', 'burrow.jpg', 'moon.jpg'];
let remaining = photos.length;

for (const worker of ['first worker', 'second worker']) {
  await channel.consume('thumbnails', async (job) => {
    console.log(`${worker} resized ${job.content}`);
    channel.ack(job);
    if (--remaining > 0) return;
    await channel.close(); // Sends the last ack before the connection goes.
    await connection.close();
  });
}

for (const photo of photos) channel.sendToQueue('thumbnails', Buffer.from(photo), { persistent: true });
