import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { systemClock } from '../../base/clock.ts';
import { sleep } from '../../base/sleep.ts';
import type { Vhost } from '../../broker/vhost/vhost.ts';
import type { AmqpUri } from '../../model/links/amqp-uri.ts';
import type { Message } from '../../model/message.ts';
import type { Endpoint, EndpointListener } from '../../protocols/amqp/client/endpoint.ts';
import type { Connector } from './connector.ts';
import type { LinkPlan, LinkRun } from './link-plan.ts';
import type { LinkStatus } from './link-status.ts';
import { LocalEndpoint } from './local-endpoint.ts';
import { Pump } from './pump.ts';

/** How long a link that ends waits for confirms, so that it need not repeat those messages, and then for the close. */
const DRAIN_MS = 2500;

/** A link for as long as one connection to its source lasts. */
export class Run implements LinkRun {
  readonly pump: Pump;
  readonly signal: AbortSignal;
  sourceUri: AmqpUri;
  destinationUri: AmqpUri;
  hasLostDestination = false;
  retriesAtOnce = false;
  private error: Error | undefined = undefined;
  private source: Endpoint | undefined = undefined;
  private destination: Endpoint | undefined = undefined;
  private isCarrying = false;
  private readonly ending = new AbortController();
  private readonly drained = new AbortController();
  /** Ends the connections that are still being opened. */
  private readonly dropping = new AbortController();
  private readonly plan: LinkPlan;
  private readonly vhost: Vhost;
  private readonly connector: Connector;
  private readonly status: LinkStatus;

  constructor(plan: LinkPlan, vhost: Vhost, connector: Connector, status: LinkStatus) {
    this.plan = plan;
    this.vhost = vhost;
    this.connector = connector;
    this.status = status;
    this.signal = this.ending.signal;
    this.sourceUri = plan.sourceUris[0] as AmqpUri;
    this.destinationUri = plan.destinationUris[0] as AmqpUri;
    const moved = (count: number, last: Message): void => {
      status.count(count);
      plan.moved?.(count, last);
    };
    const listener = { moved, stepped: this.review.bind(this), overtaken: status.overtaken.bind(status) };
    this.pump = new Pump(plan, listener, vhost.context.networkClock, vhost.tasks);
  }

  /** Resolves when both ends are closed: with the failure, or with undefined if it was stopped or has moved all. */
  async outcome(): Promise<Error | undefined> {
    const { pump } = this;
    this.work().catch((error: Error) => this.end(error));
    if (!this.signal.aborted) await once(this.signal, 'abort');
    // The network clock may stand still in a test, and the broker's stop waits for this.
    if (!this.error && pump.awaitsAnswers) await sleep(systemClock, DRAIN_MS, this.drained.signal);
    pump.close();
    const closed = Promise.all([this.source?.disconnect(), this.destination?.disconnect()]);
    void sleep(systemClock, DRAIN_MS, this.dropping.signal).then(() => this.dropping.abort());
    const [tookAcks] = await closed;
    this.dropping.abort();
    if (this.error || tookAcks) return this.error;
    return new Error('the source was lost before it had taken the last acknowledgements');
  }

  end(error: Error | undefined): void {
    if (error) this.drained.abort();
    if (error) this.pump.close();
    if (this.signal.aborted) return;
    this.error = error;
    this.pump.stopSending();
    this.ending.abort();
  }

  private async work(): Promise<void> {
    const { plan, pump, signal } = this;
    const source = await this.connect('source', {
      delivered: (tag, redelivered, message) => pump.take(tag, redelivered, message),
      failed: (error) => this.end(this.atEnd('source', error)),
    });
    const blameSource = (error: Error): never => {
      throw this.atEnd('source', error);
    };
    pump.readFrom(source);
    await plan.prepareSource(source, this).catch(blameSource);
    let reading: Promise<void> | undefined;
    const startReading = (): void => {
      reading ??= plan.startReading(source, this).catch((error) => this.end(this.atEnd('source', error)));
      void reading.then(() => {
        this.isCarrying = this.destination !== undefined;
        this.review();
      });
    };
    while (!signal.aborted) {
      const error = this.atEnd('destination', await this.useDestination(source, startReading));
      if (signal.aborted || this.vhost.stopping) return this.drained.abort();
      if (plan.reconnectDelayMs === 0) throw error;
      this.status.set('failed', error.message);
      await sleep(this.vhost.context.networkClock, plan.reconnectDelayMs, signal);
    }
  }

  /** Resolves when one connection to the destination has failed. */
  private useDestination(source: Endpoint, onReady: () => void): Promise<Error> {
    const { pump } = this;
    return new Promise((resolve) => {
      let isLost = false;
      const failed = (error: Error): void => {
        if (isLost) return;
        isLost = true;
        this.hasLostDestination = true;
        this.isCarrying = false;
        pump.loseDestination();
        const { destination } = this;
        this.destination = undefined;
        resolve(error);
        void destination?.disconnect();
      };
      const open = async (): Promise<void> => {
        const destination = await this.connect('destination', {
          changed: () => pump.wake(),
          sentLate: () => pump.settle(),
          failed,
        });
        await this.plan.prepareDestination?.(destination);
        await destination.resumePublishing();
        if (isLost || this.signal.aborted) return;
        const isLocal = source instanceof LocalEndpoint && destination instanceof LocalEndpoint;
        pump.sendTo(destination, isLocal && source.vhost === destination.vhost);
        onReady();
      };
      open().catch(failed);
    });
  }

  /** Tries each of the end's URIs, from a random one on. */
  private async connect(side: 'source' | 'destination', listener: EndpointListener): Promise<Endpoint> {
    const { plan } = this;
    const uris = plan[`${side}Uris`];
    const request = { name: `${plan.label} (${side})`, creator: plan.creator, signal: this.dropping.signal, listener };
    for (let left = uris.length, index = randomInt(uris.length); ; index++) {
      const uri = uris[index % uris.length] as AmqpUri;
      this[`${side}Uri`] = uri;
      try {
        const endpoint = await this.connector.connect(uri, request);
        this[side] = endpoint;
        return endpoint;
      } catch (error) {
        if (--left === 0 || this.signal.aborted) throw side === 'source' ? this.atEnd(side, error as Error) : error;
      }
    }
  }

  private atEnd(side: 'source' | 'destination', error: Error): Error {
    const meaning = this.plan.explain?.(error);
    const cause = meaning === undefined ? error.message : `${meaning} (${error.message})`;
    return new Error(`${side} ${this[`${side}Uri`].display}: ${cause}`);
  }

  private review(): void {
    const { pump } = this;
    if (this.signal.aborted) {
      if (!pump.awaitsAnswers) this.drained.abort();
    } else if (this.isCarrying && this.plan.remaining <= 0 && pump.heldCount === 0) {
      this.end(undefined);
    } else if (this.isCarrying) {
      const { obstacle } = pump;
      this.status.set(obstacle === undefined ? 'running' : 'blocked', obstacle);
    }
  }
}
