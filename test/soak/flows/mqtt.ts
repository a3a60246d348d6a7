import { connectAsync } from 'mqtt';
import { Ledger } from '../ledger.ts';
import type { Flow, Traffic } from '../traffic.ts';

/** The right answer to a PUBREL that is sent again after a reconnect, although MQTT.js reports it as an error. */
const PACKET_ID_NOT_FOUND = 0x92;

/** The broker closes the connection when its token expires, so each client is away about once a minute. */
async function storedSession(traffic: Traffic, clientId: string, reconnectPeriod: number) {
  const client = await connectAsync({
    servers: traffic.deployment.mqttPorts.map((port) => ({ host: '127.0.0.1', port })),
    protocolVersion: 5,
    clientId,
    username: 'soak',
    password: await traffic.issuer.token(),
    clean: false,
    properties: { sessionExpiryInterval: 3600 },
    resubscribe: false,
    reconnectPeriod,
    reconnectOnConnackError: true,
  });
  client.on('error', () => {});
  client.on('close', async () => {
    client.options.password = await traffic.issuer.token();
  });
  client.on('connect', ({ sessionPresent }) => traffic.check(sessionPresent, `mqtt: ${clientId} lost its session`));
  return client;
}

/** Between stored sessions, a message arrives at least once at QoS 1, and exactly once at QoS 2. */
export const mqtt: Flow = async (traffic) => {
  for (const qos of [1, 2] as const) {
    const ledger = new Ledger(traffic, `mqtt at QoS ${qos}`, { isOrdered: true });
    const subscriber = await storedSession(traffic, `display${qos}`, 5000);
    subscriber.on('message', (_topic, body, { properties }) => {
      const id = String(properties?.correlationData);
      ledger.arrived(id, body);
      ledger.check(ledger.finish(id) || qos === 1, `${id} came twice`);
    });
    await subscriber.subscribeAsync(`barn${qos}/+`, { qos });

    const publisher = await storedSession(traffic, `sensor${qos}`, 1000);
    // MQTT.js lets a new message overtake those that it sends again after a reconnect, so it gets one at a time.
    let last: Promise<unknown> = Promise.resolve();
    traffic.atRate(4, () => {
      const { id, body } = ledger.next('reading');
      const options = { qos, properties: { correlationData: Buffer.from(id) } };
      last = last
        .then(() => publisher.publishAsync(`barn${qos}/heat`, body, options))
        .catch((error) => ledger.check(error.code === PACKET_ID_NOT_FOUND, `${id}: ${error}`));
    });
  }
};
