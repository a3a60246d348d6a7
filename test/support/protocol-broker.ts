import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { connect } from 'amqplib';
import type { IConnectPacket } from 'mqtt-packet';
import { onTestFinished } from 'vitest';
import { ManualClock } from '../../src/base/manual-clock.ts';
import { hashPassword } from '../../src/broker/auth/passwords.ts';
import type { ServerConfig } from '../../src/server/config/server-config.ts';
import { type LaunchOptions, launch } from '../../src/server/launch.ts';
import { MqttClient, StompClient } from './packet-client.ts';
import { reservePort } from './ports.ts';

const ALL = { configure: '.*', write: '.*', read: '.*' };

/** A broker in this process with every protocol on, and clocks that the test moves. It ends with the test. */
export async function protocolBroker(
  { onDisk = false, ...given }: ServerConfig & { onDisk?: boolean } = {},
  options: LaunchOptions = {},
) {
  const dataDir = onDisk ? mkdtempSync(join(tmpdir(), 'leveret-protocols-')) : undefined;
  const clocks = { messageClock: new ManualClock(), networkClock: new ManualClock() };
  const ports = {
    port: await reservePort(),
    managementPort: 0,
    mqttPort: await reservePort(),
    stompPort: await reservePort(),
    webMqttPort: await reservePort(),
    webStompPort: await reservePort(),
    webAmqp: true,
  };
  const server = await launch({ host: '127.0.0.1', dataDir, ...ports, ...given }, { ...clocks, ...options });
  onTestFinished(async () => {
    await server.close();
    if (dataDir) rmSync(dataDir, { recursive: true });
  });
  const portOf = (wanted: string) =>
    server.node.listeners().find(({ protocol }) => protocol === wanted)?.port as number;
  return {
    server,
    portOf,
    ...clocks,
    mqtt: (fields?: Partial<IConnectPacket>) => MqttClient.connect(portOf('mqtt'), fields),
    stomp: (headers?: Record<string, string>) => StompClient.connect(portOf('stomp'), headers),
    queues: () => [...(server.broker.vhosts.get('/')?.topology.queues.keys() ?? [])].sort(),
    async amqp() {
      const connection = await connect(server.url, { noDelay: true });
      return connection.on('error', () => {}).createConfirmChannel();
    },
    /** The password is the name. */
    addUser(name: string, permission: Partial<typeof ALL> = {}, vhost = '/') {
      server.broker.users.put(name, { tags: [], ...hashPassword(name) });
      server.broker.permissions.set({ user: name, vhost, ...ALL, ...permission });
      return { username: name, password: Buffer.from(name) };
    },
    async api(method: string, path: string, body?: object) {
      const headers = { authorization: `Basic ${btoa('guest:guest')}`, 'content-type': 'application/json' };
      const response = await fetch(`${server.managementUrl}/api${path}`, {
        method,
        headers,
        body: JSON.stringify(body),
      });
      const text = await response.text();
      if (!response.ok) throw new Error(`${method} ${path}: ${text}`);
      return text && JSON.parse(text);
    },
    async advance(ms: number) {
      clocks.messageClock.advance(ms);
      await server.idle();
    },
    async restart() {
      await server.node.stopApp();
      await server.node.startApp();
    },
  };
}
