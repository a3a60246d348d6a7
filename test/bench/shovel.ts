// Times a shovel that moves a backlog of confirmed 1 KiB messages from one broker to another.
// tsx test/bench/shovel.ts                                    two brokers of this checkout
// tsx test/bench/shovel.ts SOURCE MANAGEMENT DESTINATION      two AMQP URLs, and the source's management URL
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'amqplib';
import { BrokerProcess } from '../support/broker-process.ts';

const MESSAGES = 100_000;
const QUEUE = 'bench-shovel';

const own = process.argv.length > 2 ? [] : [await BrokerProcess.start(), await BrokerProcess.start()];
const [source = own[0].url, management = `http://127.0.0.1:${own[0].managementPort}`, destination = own[1].url] =
  process.argv.slice(2);
const { username, password, pathname } = new URL(source);
const vhost = pathname.slice(1) || '%2F';

async function shovel(method: string, value?: object) {
  const response = await fetch(`${management}/api/parameters/shovel/${vhost}/${QUEUE}`, {
    method,
    headers: { authorization: `Basic ${btoa(`${username}:${password}`)}`, 'content-type': 'application/json' },
    body: value && JSON.stringify({ value }),
  });
  if (!response.ok) throw new Error(await response.text());
}

const connections = await Promise.all([source, destination].map((url) => connect(url, { noDelay: true })));
try {
  const [from, to] = await Promise.all(connections.map((connection) => connection.createConfirmChannel()));
  for (const type of ['classic', 'quorum', 'classic', 'quorum']) {
    for (const channel of [from, to]) await channel.assertQueue(QUEUE, { arguments: { 'x-queue-type': type } });
    const body = Buffer.alloc(1024);
    for (let sent = 1; sent <= MESSAGES; sent++) {
      from.sendToQueue(QUEUE, body, { persistent: true });
      if (sent % 5000 === 0) await from.waitForConfirms();
    }
    const startMs = performance.now();
    await shovel('PUT', {
      'src-uri': `amqp:///${vhost}`,
      'src-queue': QUEUE,
      'dest-uri': destination,
      'dest-queue': QUEUE,
    });
    while ((await to.checkQueue(QUEUE)).messageCount < MESSAGES) await sleep(20);
    console.log(`${type}: ${Math.round((MESSAGES * 1000) / (performance.now() - startMs))} messages a second`);
    await shovel('DELETE');
    for (const channel of [from, to]) await channel.deleteQueue(QUEUE);
  }
} finally {
  await Promise.all(connections.map((connection) => connection.close()));
  await Promise.all(own.map((broker) => broker.dispose()));
}
