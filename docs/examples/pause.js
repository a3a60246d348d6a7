// A queue is paused while a bug is fixed. It goes on taking messages, and hands them out when it is resumed.
import { connect } from 'amqplib';

const API = `${process.env.MANAGEMENT_URL ?? 'http://localhost:15672'}/api`;

async function tell(action) {
  const headers = { authorization: `Basic ${btoa('guest:guest')}` };
  const response = await fetch(`${API}/queues/%2F/refunds/${action}`, { method: 'PUT', headers });
  if (!response.ok) throw new Error(await response.text());
}

const connection = await connect(process.env.AMQP_URL ?? 'amqp://localhost');
const channel = await connection.createChannel();
await channel.assertQueue('refunds');

await tell('pause');
channel.sendToQueue('refunds', Buffer.from('refund 1001'));
console.log(`while paused: ${(await channel.get('refunds')) || 'nothing'}`);

await tell('resume');
console.log(`after resuming: ${(await channel.get('refunds', { noAck: true })).content}`);
await connection.close();
