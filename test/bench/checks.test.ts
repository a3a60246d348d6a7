import { describe, expect, test } from 'vitest';
import { Confirms } from './load/confirms.ts';
import { Ledger, type LedgerPlan } from './load/ledger.ts';

function ledgerWith(plan: Partial<LedgerPlan> = {}) {
  const defaults = { bodyBytes: 16, queueOfRoute: [0, 1], copies: 1, producers: 1, consumers: 2, queues: 2 };
  const ledger = new Ledger({ ...defaults, ordered: true, ...plan });
  const send = (route = 0) => {
    const body = Buffer.from(ledger.blankBody);
    ledger.stamp(body, 0, body.length, route);
    return body;
  };
  const receive = (body: Buffer, consumer = 0) => ledger.check(consumer, body, 0, body.length);
  return { ledger, send, receive };
}

describe("the benchmark's ledger", () => {
  test('a message is owed until it arrives', () => {
    const { ledger, send, receive } = ledgerWith();
    const [first, second] = [send(0), send(1)];
    receive(second, 1);
    expect(ledger.owed).toBe(1);
    receive(first, 0);
    expect(ledger.owed).toBe(0);
  });

  test.each([16, 256])('a change to any byte of a %i-byte body is noticed', (bodyBytes) => {
    const { send, receive } = ledgerWith({ bodyBytes });
    const body = send();
    for (let index = 0; index < bodyBytes; index++) {
      const changed = Buffer.from(body);
      changed.writeUInt8(body.readUInt8(index) ^ 1, index);
      expect(() => receive(changed)).toThrow(/^damaged/);
    }
    expect(() => receive(body.subarray(1))).toThrow(/^damaged/);
    expect(receive(body)).toBe(0);
  });

  test('a body that ends as another message does is damaged', () => {
    const { send, receive } = ledgerWith();
    expect(() => receive(Buffer.concat([send().subarray(0, 8), send().subarray(8)]))).toThrow(/^damaged/);
  });

  test('a second delivery is noticed, however late and through whichever consumer', () => {
    const { send, receive } = ledgerWith({ queues: 1, ordered: false });
    const first = send();
    receive(first, 0);
    for (let count = 0; count < 20_000; count++) receive(send());
    expect(() => receive(first, 1)).toThrow(/^doubled/);
  });

  test('a message in the wrong queue is noticed', () => {
    const { send, receive } = ledgerWith();
    expect(() => receive(send(0), 1)).toThrow(/^astray/);
  });

  test('order counts within a producer and not between producers', () => {
    const { send, receive } = ledgerWith({ producers: 2, queueOfRoute: [0, 0] });
    const [first, other, second] = [send(0), send(1), send(0)];
    receive(second);
    receive(other);
    expect(() => receive(first)).toThrow(/^out of order/);
  });

  test('a fanout owes one copy to each queue', () => {
    const { ledger, send, receive } = ledgerWith({ copies: 2 });
    const body = send();
    receive(body, 0);
    expect(() => receive(body, 0)).toThrow(/^doubled/);
    expect(ledger.owed).toBe(1);
    receive(body, 1);
    expect(ledger.owed).toBe(0);
  });
});

describe("the benchmark's confirms", () => {
  test('a batch is done when its last gap is filled', () => {
    let batches = 0;
    const confirms = new Confirms(() => batches++);
    confirms.expect(5, 0);
    confirms.confirm(5, false);
    confirms.confirm(2, false);
    confirms.confirm(3, true);
    expect([confirms.outstanding, batches]).toEqual([1, 0]);
    confirms.confirm(4, false);
    expect([confirms.outstanding, batches]).toEqual([0, 1]);
  });

  test('a repeated or unknown tag is noticed', () => {
    const confirms = new Confirms(() => {});
    confirms.expect(3, 0);
    confirms.confirm(2, false);
    expect(() => confirms.confirm(2, false)).toThrow('confirmed twice');
    expect(() => confirms.confirm(4, true)).toThrow('never published');
  });
});
