// AMQP over WebSocket on the management port. A browser has its own WebSocket, and needs no `ws`.
import { AMQPWebSocketClient } from '@cloudamqp/amqp-client/amqp-websocket-client';
import { WebSocket } from 'ws';

globalThis.WebSocket = WebSocket;
const url = process.env.WEB_AMQP_URL ?? 'ws://localhost:15672';
const connection = await new AMQPWebSocketClient(url, '/', 'guest', 'guest').connect();
const channel = await connection.channel();

const { name } = await channel.queueDeclare('');
await channel.basicPublish('', name, 'hello from a page');
console.log((await channel.basicGet(name)).bodyToString());
await connection.close();
