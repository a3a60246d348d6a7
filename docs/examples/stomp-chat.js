// STOMP over WebSocket, as a page speaks it. In a browser, leave out `ws` and `webSocketFactory`, and give `brokerURL`.
import { Client } from '@stomp/stompjs';
import { WebSocket } from 'ws';

const url = process.env.WEB_STOMP_URL ?? 'ws://localhost:15674/ws';
const client = new Client({ webSocketFactory: () => new WebSocket(url, 'v12.stomp') });

client.onConnect = () => {
  client.subscribe('/topic/chat.*', ({ headers, body }) => {
    console.log(`${headers.from} in ${headers.destination}: ${body}`);
    client.deactivate();
  });
  client.publish({ destination: '/topic/chat.burrow', headers: { from: 'Hazel' }, body: 'Anyone home?' });
};
client.activate();
