import assert from 'node:assert/strict';
import { connect } from 'amqplib';
import { startBroker } from 'leveret';

const handlersBefore = process.eventNames();
const broker = await startBroker({ port: 0, managementPort: 0, dataDir: 'embedded-data' });
const connection = await connect(broker.url);
const channel = await connection.createConfirmChannel();
await channel.assertQueue('orders', { messageTtl: 60_000 });
channel.sendToQueue('orders', Buffer.from('order 1'), { persistent: true });
await channel.waitForConfirms();
const headers = { authorization: `Basic ${btoa('guest:guest')}` };
assert.match(await (await fetch(`${broker.managementUrl}/metrics`, { headers })).text(), /rabbitmq_queue_messages/);
assert.deepEqual(process.eventNames(), handlersBefore);

await broker.close();
setTimeout(() => assert.fail(`Still alive: ${process.getActiveResourcesInfo()}`), 5000).unref();
