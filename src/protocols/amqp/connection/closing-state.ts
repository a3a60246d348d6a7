import { methodCode, methodCodeOfFrame } from '../../../codec/methods.ts';

const CLOSE = methodCode('connection.close');
const CLOSE_OK = methodCode('connection.close-ok');

interface ClosingTransport {
  send(channel: number, name: 'connection.close-ok', fields: object): void;
  end(): void;
}

/** The stage after the broker's `connection.close`. A crossing close is answered, and the client still owes its own. */
export class ClosingState {
  private readonly transport: ClosingTransport;

  constructor(transport: ClosingTransport) {
    this.transport = transport;
  }

  onFrame(type: number, channel: number, bytes: Buffer, start: number, end: number): void {
    if (channel !== 0) return;
    const code = methodCodeOfFrame(type, bytes, start, end);
    if (code === CLOSE) this.transport.send(0, 'connection.close-ok', {});
    if (code === CLOSE_OK) this.transport.end();
  }

  onFault(): void {
    this.transport.end();
  }
}
