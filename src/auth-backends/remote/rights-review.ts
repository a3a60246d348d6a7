import { sleep } from '../../base/sleep.ts';
import type { Principal } from '../../broker/auth/backend.ts';
import type { Broker } from '../../broker/broker.ts';
import type { Client } from '../../broker/session/client.ts';
import { type BackendContext, errorText } from '../context.ts';
import type { RemoteBackend } from './remote-backend.ts';

const INTERVAL_MS = 60_000;
/** Far below a provider's limit on requests, so that logins need not wait behind a review. */
const CONNECTIONS_AT_ONCE = 8;

/**
 * Asks a provider once a minute whether its users may still use their vhosts, and read the queues that they consume.
 * A consumer makes no request that could be refused, so it would otherwise keep a right for as long as it is connected.
 */
export async function keepReviewingRights(
  backend: RemoteBackend,
  currentBroker: () => Broker | undefined,
  { clock, closed }: BackendContext,
): Promise<void> {
  for (;;) {
    await sleep(clock, INTERVAL_MS, closed);
    if (closed.aborted) return;
    const broker = currentBroker();
    if (broker) await new RightsReview(backend, broker).run();
  }
}

/** One pass over the open connections. Only a clear refusal counts, so an outage of the provider ends nothing. */
class RightsReview {
  /** The connections of one user share each question, unless it is asked with different passwords. */
  private readonly answers = new Map<string, Promise<boolean>>();
  private failure: string | undefined = undefined;
  private readonly backend: RemoteBackend;
  private readonly broker: Broker;

  constructor(backend: RemoteBackend, broker: Broker) {
    this.backend = backend;
    this.broker = broker;
  }

  async run(): Promise<void> {
    const { backend, broker } = this;
    const clients = [...broker.clients.all].filter(({ principal }) => principal.backend === backend.name).values();
    const work = async (): Promise<void> => {
      for (const client of clients) if (client.state !== 'closing') await this.review(client);
    };
    await Promise.all(Array.from({ length: CONNECTIONS_AT_ONCE }, work));
    if (this.failure === undefined) return;
    const fields = { backend: backend.name, cause: this.failure };
    broker.context.log.warn(fields, 'The rights of open connections could not be checked, and stay as they are');
  }

  private async review(client: Client): Promise<void> {
    const { principal, vhost } = client;
    if (!(await this.mayRead(principal, vhost.name, undefined))) {
      client.close(`access to vhost '${vhost.name}' has been withdrawn from user '${principal.name}'`);
      return;
    }
    for (const { subscriptions } of client.sessions.values()) {
      for (const subscription of [...subscriptions.values()]) {
        const { queue, tag } = subscription;
        if ((await this.mayRead(principal, vhost.name, queue.name)) || subscriptions.get(tag) !== subscription)
          continue;
        subscription.cancelledByQueue();
        queue.wake();
      }
    }
  }

  private async mayRead(principal: Principal, vhost: string, queue: string | undefined): Promise<boolean> {
    const { pacer } = this.broker.context.tasks;
    if (pacer.mustRest()) await pacer.rest();
    const key = JSON.stringify([principal.name, principal.secret, principal.claims, vhost, queue]);
    const answer =
      this.answers.get(key) ??
      this.backend.mayRead(principal, vhost, queue).catch((error) => {
        this.failure = errorText(error);
        return true;
      });
    this.answers.set(key, answer);
    return answer;
  }
}
