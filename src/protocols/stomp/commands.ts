import { AWAITS_COMMIT, type Outcome, REFUSED } from '../../broker/router/outcome.ts';
import { checkSize } from '../../broker/session/publish-checks.ts';
import type { Session } from '../../broker/session/session.ts';
import type { Transaction } from '../../broker/session/transaction.ts';
import { preconditionFailed } from '../../model/errors.ts';
import { encodeAddress, Message } from '../../model/message.ts';
import type { Queue } from '../../queue/queue.ts';
import { namedQueueRequest } from './declaring.ts';
import { type Destination, parseDestination, REPLY_QUEUE_PREFIX, TEMP_QUEUE_PREFIX } from './destinations.ts';
import { StompError } from './errors.ts';
import { quoted, type StompFrame, type StompHeaders } from './frames.ts';
import { propertiesOfSend, requiredHeader } from './headers.ts';
import type { Settled, Subscriptions } from './subscriptions.ts';

const MAX_TRANSACTIONS = 1000;
const MAX_RECEIPT_CHARACTERS = 1024;

export interface Receipts {
  /** Sends it after the earlier ones, and with `awaitsCommit` once all that has happened so far is on disk. */
  add(receiptId: string, awaitsCommit: boolean): void;
}

interface SendDestination extends Destination {
  readonly text: string;
  readonly address: Buffer;
}

interface OpenTransaction {
  readonly transaction: Transaction;
  readonly settled: Settled[];
  /** The receipts that its frames have asked for. They are sent after the COMMIT. */
  readonly receiptIds: string[];
}

/** Carries out the frames of an open connection. Each method returns a promise if the next frame has to wait. */
export class Commands {
  private readonly transactions = new Map<string, OpenTransaction>();
  /** The queues that its SEND frames have declared. One that is deleted is declared again. */
  private readonly declared = new WeakSet<Queue>();
  private last: SendDestination | undefined = undefined;
  private readonly session: Session;
  private readonly subscriptions: Subscriptions;
  private readonly receipts: Receipts;

  constructor(session: Session, subscriptions: Subscriptions, receipts: Receipts) {
    this.session = session;
    this.subscriptions = subscriptions;
    this.receipts = receipts;
  }

  run(frame: StompFrame): Promise<void> | undefined {
    const { command, headers } = frame;
    if ((headers.get('receipt')?.length ?? 0) > MAX_RECEIPT_CHARACTERS) {
      throw new StompError('Invalid header', `'receipt' must be at most ${MAX_RECEIPT_CHARACTERS} characters long`);
    }
    switch (command) {
      case 'SEND':
        return this.send(frame);
      case 'ACK':
      case 'NACK':
        return this.settle(frame);
      case 'SUBSCRIBE':
        return this.subscribe(headers);
      case 'UNSUBSCRIBE':
        this.subscriptions.unsubscribe(headers);
        return this.answer(headers, true);
      case 'BEGIN':
        return this.begin(headers);
      case 'COMMIT':
        return this.commit(headers);
      case 'ABORT':
        return this.abort(headers);
      default:
        throw new StompError('Bad command', `Could not interpret command ${quoted(command)}`);
    }
  }

  private send({ headers, body }: StompFrame): Promise<void> | undefined {
    const { session } = this;
    const open = this.transactionIn(headers);
    const { kind, key, address } = this.destinationOf(requiredHeader(headers, 'destination', 'SEND'));
    if (kind === 'temp-queue')
      throw new StompError('Invalid destination', 'a temp-queue can be named in reply-to, but not be sent to');
    const message = Message.to(address, propertiesOfSend(headers, this.replyQueueOf(headers)), body);
    checkSize(message, session.vhost.context.settings);
    const hasDeclared = kind === 'queue' && this.declare(key, headers);
    if (open) {
      open.transaction.publish(message, 0);
      return this.answerAtCommit(headers, open);
    }
    const outcome = session.publish(message, 0);
    if (typeof outcome !== 'number') return outcome.then((settled) => this.sent(headers, settled));
    return this.sent(headers, hasDeclared ? outcome | AWAITS_COMMIT : outcome);
  }

  private sent(headers: StompHeaders, outcome: Outcome): undefined {
    const { traffic, vhost } = this.session;
    if (!headers.has('receipt')) return;
    if (outcome & REFUSED) throw preconditionFailed('a full queue has refused the message');
    traffic.confirmed++;
    vhost.traffic.confirmed++;
    this.answer(headers, (outcome & AWAITS_COMMIT) !== 0);
  }

  private destinationOf(text: string): SendDestination {
    if (this.last?.text === text) return this.last;
    const { kind, exchange, key } = parseDestination(text, this.subscriptions.topicExchange);
    this.last = { kind, exchange, key, text, address: encodeAddress(exchange, key) };
    return this.last;
  }

  private replyQueueOf(headers: StompHeaders): string | undefined {
    const replyTo = headers.get('reply-to');
    if (replyTo?.startsWith(REPLY_QUEUE_PREFIX)) return replyTo.slice(REPLY_QUEUE_PREFIX.length);
    return replyTo?.startsWith(TEMP_QUEUE_PREFIX) ? this.subscriptions.replyQueue(replyTo) : undefined;
  }

  private declare(name: string, headers: StompHeaders): boolean {
    const { vhost, client } = this.session;
    const queue = vhost.topology.queues.get(name);
    if (queue && this.declared.has(queue)) return false;
    // First, so that the declaration and the publish happen in one step or not at all.
    client.authorizer.check('write', 'exchange', '');
    this.declared.add(vhost.queues.declare(client, namedQueueRequest(name, headers, true)));
    return true;
  }

  private settle(frame: StompFrame): Promise<void> | undefined {
    const open = this.transactionIn(frame.headers);
    if (open) {
      open.settled.push(this.subscriptions.settleIn(open.transaction, frame));
      return this.answerAtCommit(frame.headers, open);
    }
    this.subscriptions.settle(frame);
    const answer = (): undefined => this.answer(frame.headers, true);
    return this.session.client.throttle.nextTurn()?.then(answer) ?? answer();
  }

  private subscribe(headers: StompHeaders): Promise<void> | undefined {
    const consumer = this.subscriptions.subscribe(headers);
    const start = (): undefined => {
      this.answer(headers, false);
      if (this.session.subscriptions.get(consumer.tag) === consumer) consumer.wake();
    };
    return this.session.vhost.definitions.saved()?.then(start) ?? start();
  }

  private begin(headers: StompHeaders): undefined {
    const name = requiredHeader(headers, 'transaction', 'BEGIN');
    if (this.transactions.has(name)) throw new StompError('Bad transaction', `${quoted(name)} has begun already`);
    if (this.transactions.size === MAX_TRANSACTIONS)
      throw preconditionFailed(`${MAX_TRANSACTIONS} transactions are open`);
    this.transactions.set(name, { transaction: this.session.startTransaction(), settled: [], receiptIds: [] });
    return this.answer(headers, false);
  }

  private commit(headers: StompHeaders): Promise<void> | undefined {
    const { transaction, receiptIds } = this.takeTransaction(headers, 'COMMIT');
    const committed = (): undefined => {
      transaction.close();
      for (const receiptId of receiptIds) this.receipts.add(receiptId, false);
      this.answer(headers, false);
    };
    return transaction.commit()?.then(committed) ?? committed();
  }

  private abort(headers: StompHeaders): undefined {
    const { transaction, settled } = this.takeTransaction(headers, 'ABORT');
    transaction.close();
    this.subscriptions.unsettle(settled);
    return this.answer(headers, false);
  }

  private takeTransaction(headers: StompHeaders, command: string): OpenTransaction {
    const name = requiredHeader(headers, 'transaction', command);
    const open = this.transactionIn(headers) as OpenTransaction;
    this.transactions.delete(name);
    return open;
  }

  private transactionIn(headers: StompHeaders): OpenTransaction | undefined {
    const name = headers.get('transaction');
    if (name === undefined) return undefined;
    const open = this.transactions.get(name);
    if (!open) throw new StompError('Bad transaction', `Invalid transaction identifier: ${quoted(name)}`);
    return open;
  }

  private answerAtCommit(headers: StompHeaders, { receiptIds }: OpenTransaction): undefined {
    const receiptId = headers.get('receipt');
    if (receiptId !== undefined) receiptIds.push(receiptId);
  }

  private answer(headers: StompHeaders, awaitsCommit: boolean): undefined {
    const receiptId = headers.get('receipt');
    if (receiptId !== undefined) this.receipts.add(receiptId, awaitsCommit);
  }
}
