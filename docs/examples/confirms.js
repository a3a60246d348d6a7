// A confirm says that a persistent message is on disk. A queue that is full refuses instead.
import { connect } from 'amqplib';

const connection = await connect(process.env.AMQP_URL ?? 'amqp://localhost');
const channel = await connection.createConfirmChannel();
await channel.assertQueue('invoices', { maxLength: 2, overflow: 'reject-publish' });

for (const invoice of ['invoice 1', 'invoice 2', 'invoice 3']) {
  channel.sendToQueue('invoices', Buffer.from(invoice), { persistent: true });
  try {
    await channel.waitForConfirms();
    console.log(`${invoice} is safe`);
  } catch {
    console.log(`${invoice} was refused`);
  }
}

await channel.deleteQueue('invoices');
await connection.close();
