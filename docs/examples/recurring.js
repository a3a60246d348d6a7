// A report is made every second. Each instance of the application publishes the schedule, and it still exists once.
import { connect } from 'amqplib';

const connection = await connect(process.env.AMQP_URL ?? 'amqp://localhost');
const channel = await connection.createConfirmChannel();
await channel.assertExchange('schedules', 'x-delayed-message', { arguments: { 'x-delayed-type': 'direct' } });
const { queue } = await channel.assertQueue('', { exclusive: true });
await channel.bindQueue(queue, 'schedules', 'report');

for (let instance = 0; instance < 3; instance++) {
  channel.publish('schedules', 'report', Buffer.from('report'), {
    messageId: 'sales-report',
    persistent: true,
    headers: { 'x-cron': '* * * * * *' },
  });
}

let count = 0;
await new Promise((enough) => {
  channel.consume(queue, (job) => {
    if (count === 2) return;
    console.log(`${job.content} ${++count}`);
    channel.ack(job);
    if (count === 2) enough();
  });
});

channel.publish('schedules', '', Buffer.alloc(0), { headers: { 'x-delay-cancel': 'sales-report' } });
await channel.waitForConfirms();
console.log('schedule ended');
await connection.close();
