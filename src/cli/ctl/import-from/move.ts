import type { Queue } from '../../../management/api-types.ts';
import type { Context } from '../command.ts';
import { Inbox } from './inbox.ts';
import { QueueMove } from './queue-move.ts';
import type { Source, SourceQueue } from './source.ts';
import { labelOf } from './survey.ts';

export interface Count {
  readonly vhost: string;
  readonly name: string;
  readonly type: string;
  readonly moved: number;
  /** Ready ones, as the queue itself counts them. Undefined if it could not be asked. */
  readonly on_rabbitmq: number | undefined;
  /** As of RabbitMQ's latest statistics, which are some seconds old. */
  readonly with_consumers_there: number;
  readonly here: number | undefined;
  readonly failure: string | undefined;
}

const PROGRESS_INTERVAL_MS = 2000;

/** The backlogs of all queues, moved one after another over a connection for each vhost. */
export class Move {
  private readonly moves = new Map<string, QueueMove>();
  private readonly inboxes = new Map<string, Inbox>();
  private readonly context: Context;
  private readonly source: Source;
  private readonly interrupted: AbortSignal;

  constructor(context: Context, source: Source, interrupted: AbortSignal) {
    this.context = context;
    this.source = source;
    this.interrupted = interrupted;
  }

  include(queues: readonly SourceQueue[]): void {
    for (const queue of queues) {
      const key = labelOf('queue', queue);
      const move = this.moves.get(key) ?? new QueueMove(queue, this.context.api, this.source, this.interrupted);
      move.queue = queue;
      this.moves.set(key, move);
    }
  }

  /** A queue that fails does not keep the others from moving. */
  async pass(): Promise<void> {
    const { out } = this.context;
    for (const [label, move] of this.moves) {
      if (this.interrupted.aborted) return;
      const { movedCount: before, failure: earlierFailure } = move;
      const progress = setInterval(() => {
        if (move.expectedCount > before) out.banner(`${label}: ${move.movedCount} of ${move.expectedCount} ...`);
      }, PROGRESS_INTERVAL_MS);
      try {
        await move.pass(await this.inboxFor(move.queue.vhost));
        move.failure = undefined;
      } catch (error) {
        move.failure = (error as Error).message;
        await this.close(move.queue.vhost);
      } finally {
        clearInterval(progress);
      }
      if (move.movedCount > before)
        out.banner(`${label}: ${move.movedCount} ${move.queue.type === 'stream' ? 'copied' : 'moved'}`);
      if (move.failure !== undefined && move.failure !== earlierFailure) out.banner(`${label}: ${move.failure}`);
    }
  }

  /** Closes the connections, so that RabbitMQ has taken every acknowledgement, and then asks both brokers. */
  async finish(): Promise<Count[]> {
    await this.closeAll();
    const queuesHere = await this.context.api.get<Queue[]>('/queues?columns=vhost,name,messages').catch(() => []);
    const here = new Map(queuesHere.map((queue) => [labelOf('queue', queue), queue.messages]));
    const unreachable = new Set<string>();
    const counts: Count[] = [];
    for (const [label, move] of this.moves) {
      const { vhost, name, type, consumers, messages_unacknowledged: unacked = 0 } = move.queue;
      const inbox = unreachable.has(vhost)
        ? undefined
        : await this.inboxFor(vhost).catch(() => void unreachable.add(vhost));
      const there = inbox && (await move.readyCount(inbox).catch(() => undefined));
      const sides = { on_rabbitmq: there, with_consumers_there: consumers ? unacked : 0, here: here.get(label) };
      counts.push({ vhost, name, type, moved: move.movedCount, ...sides, failure: move.failure });
    }
    await this.closeAll();
    return counts;
  }

  private async inboxFor(vhost: string): Promise<Inbox> {
    const open = this.inboxes.get(vhost);
    const inbox = open && !open.error ? open : await Inbox.open(this.source, vhost);
    this.inboxes.set(vhost, inbox);
    return inbox;
  }

  private async close(vhost: string): Promise<void> {
    await this.inboxes.get(vhost)?.client.disconnect();
    this.inboxes.delete(vhost);
  }

  private async closeAll(): Promise<void> {
    await Promise.all([...this.inboxes.keys()].map((vhost) => this.close(vhost)));
  }
}
