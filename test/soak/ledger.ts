import type { Account, Traffic } from './traffic.ts';

/** A message's id is its lane and its number there, such as `customer7#120`. */
export const laneOf = (id: string) => id.slice(0, id.indexOf('#'));
export const numberOf = (id: string) => Number(id.slice(id.indexOf('#') + 1));

/** An id decides its body, so any message can be checked. */
export const bodyOf = (id: string, bytes: number) =>
  Buffer.alloc(bytes / 2 + ((numberOf(id) * 7919) % bytes), `${id};`);

export interface LedgerOptions {
  /** The mean size of a body. It is even. */
  bodyBytes?: number;
  /** Whether the broker promises that the messages of a lane keep their order. */
  isOrdered?: boolean;
}

/**
 * The books of one flow. A publisher sends again, in order, what was not confirmed. So every message has to arrive, and
 * where order is promised, none may arrive while an earlier one of its lane is outstanding.
 */
export class Ledger implements Account {
  readonly name: string;
  readonly #traffic: Traffic;
  readonly #bodyBytes: number;
  readonly #isOrdered: boolean;
  readonly #sentByLane = new Map<string, number>();
  readonly #outstanding = new Set<string>();
  #finished = 0;
  #repeats = 0;

  constructor(traffic: Traffic, name: string, { bodyBytes = 300, isOrdered = false }: LedgerOptions = {}) {
    this.name = name;
    this.#traffic = traffic;
    this.#bodyBytes = bodyBytes;
    this.#isOrdered = isOrdered;
    traffic.accounts.push(this);
  }

  next(lane: string) {
    const number = this.#sentByLane.get(lane) ?? 0;
    const id = `${lane}#${number}`;
    this.#sentByLane.set(lane, number + 1);
    this.#outstanding.add(id);
    return { id, body: bodyOf(id, this.#bodyBytes) };
  }

  arrived(id: string, body: Buffer) {
    this.check(body.equals(bodyOf(id, this.#bodyBytes)), `the body of ${id} is damaged`);
    const previous = `${laneOf(id)}#${numberOf(id) - 1}`;
    this.check(!this.#isOrdered || !this.#outstanding.has(previous), `${id} has overtaken ${previous}`);
  }

  /** Returns false if the message was finished before. */
  finish(id: string) {
    const isFirst = this.#outstanding.delete(id);
    if (isFirst) this.#finished++;
    else this.#repeats++;
    return isFirst;
  }

  check(isKept: boolean, fault: string) {
    this.#traffic.check(isKept, `${this.name}: ${fault}`);
  }

  summary() {
    return `${this.#finished} messages, ${this.#repeats} repeats`;
  }

  missing() {
    return [...this.#outstanding];
  }
}
