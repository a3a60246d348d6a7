import type { Logger } from '../../base/logger.ts';
import type { EventListener, Initiator } from '../events.ts';

export const userInLog = (user: Initiator): string | undefined => (user === '' ? '(control socket)' : user);

/** Logs the acts that destroy or move messages, whichever protocol asked for them. */
export function auditLog(log: Logger): EventListener {
  return (event, vhost) => {
    if (!('messages' in event)) return;
    const { messages } = event;
    const fields = { user: userInLog(event.user), vhost };
    if (event.type === 'exchange.deleted') {
      if (event.user === undefined && messages === 0) return;
      log.info({ ...fields, exchange: event.exchange.name, messages }, 'Exchange deleted');
      return;
    }
    const ofQueue = { ...fields, queue: event.queue.name, messages };
    if (event.type === 'queue.purged') log.info(ofQueue, 'Queue purged');
    else if (event.type === 'queue.replayed') log.info({ ...ofQueue, to: event.to }, 'Messages replayed');
    else if (event.cause === 'request') log.info(ofQueue, 'Queue deleted');
    // Temporary queues come and go all the time, so those are logged only if messages go with them.
    else if (messages > 0) log.info({ ...ofQueue, cause: event.cause }, 'Queue deleted');
  };
}
