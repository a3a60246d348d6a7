import { yieldTurn } from '../base/clock.ts';
import { HEARTBEAT_FRAME } from '../codec/frames.ts';
import type { App } from '../server/app.ts';

/** A client in this process takes a few turns of the event loop from reading a frame to writing its answer. */
const QUIET_TURNS = 5;
/** Clients that never fall silent must not hold up the test. */
const MOST_TURNS = 1000;

/** Lets the broker and its clients finish what they have begun. */
export class Quiescence {
  private acknowledgedBytes = 0;

  async reach(app: App): Promise<void> {
    const { tasks } = app.broker.context;
    for (let turn = 0, quietTurns = 0; quietTurns < QUIET_TURNS && turn < MOST_TURNS; turn++) {
      const bytesBefore = bytesMoved(app);
      await tasks.idle();
      await yieldTurn();
      this.acknowledge(app);
      quietTurns = bytesMoved(app) === bytesBefore ? quietTurns + 1 : 0;
    }
  }

  /**
   * Most clients leave Nagle's algorithm on, so their system holds a second publish back until the first has its TCP
   * acknowledgement, which ours delays by 40 ms. A heartbeat takes that acknowledgement along at once.
   */
  private acknowledge({ broker, listeners }: App): void {
    const sockets = [...listeners.sockets];
    const readBytes = sockets.reduce((sum, { bytesRead }) => sum + bytesRead, 0);
    if (readBytes === this.acknowledgedBytes) return;
    this.acknowledgedBytes = readBytes;
    const open = [...broker.clients.all].filter(({ state, sessions }) => state !== 'closing' && sessions.size > 0);
    const ports = new Set<number | undefined>(open.map(({ info }) => info.peerPort));
    for (const socket of sockets) if (socket.writable && ports.has(socket.remotePort)) socket.write(HEARTBEAT_FRAME);
  }
}

function bytesMoved({ allListeners }: App): number {
  return allListeners
    .flatMap(({ sockets }) => [...sockets])
    .reduce((sum, { bytesRead, bytesWritten }) => sum + bytesRead + bytesWritten, 0);
}
