// A device leaves its last reading as a retained message. A dashboard that starts later gets it by a wildcard.
import { connectAsync } from 'mqtt';

const url = process.env.MQTT_URL ?? 'mqtt://localhost';

const device = await connectAsync(url);
await device.publishAsync('barn/heat', '18.5', { qos: 1, retain: true });
await device.endAsync();

const dashboard = await connectAsync(url);
dashboard.on('message', (topic, payload) => {
  console.log(`${topic} is ${payload}`);
  dashboard.end();
});
await dashboard.subscribeAsync('barn/#');
