// What no binding matches goes to the alternate exchange, instead of being dropped.
import { connect } from 'amqplib';

const connection = await connect(process.env.AMQP_URL ?? 'amqp://localhost');
const channel = await connection.createChannel();
await channel.assertExchange('unsorted', 'fanout', { autoDelete: true });
await channel.assertExchange('parcels', 'direct', { autoDelete: true, alternateExchange: 'unsorted' });

await channel.assertQueue('north depot', { exclusive: true });
await channel.bindQueue('north depot', 'parcels', 'north');
await channel.assertQueue('lost property', { exclusive: true });
await channel.bindQueue('lost property', 'unsorted', '');

channel.publish('parcels', 'north', Buffer.from('a scarf'));
channel.publish('parcels', 'atlantis', Buffer.from('a snorkel'));

for (const queue of ['north depot', 'lost property']) {
  const parcel = await channel.get(queue, { noAck: true });
  console.log(`${queue} has ${parcel.content} for ${parcel.fields.routingKey}`);
}
await connection.close();
