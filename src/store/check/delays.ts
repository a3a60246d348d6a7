import { NO_BYTES } from '../../base/bytes.ts';
import { isDurable } from '../delays/delay-records.ts';
import { KIND, keyOf, numberIn, prefixesOwnedBy } from '../keys.ts';
import type { Definition } from '../metadata/definitions.ts';
import { decodeJson, encodeJson } from '../records.ts';
import { sweepKey } from '../vhost-store.ts';
import { ArchiveCheck } from './delay-archive.ts';
import { counted, type DamageReport, quoted } from './report.ts';

interface Tally {
  /** The durable messages, by the exchange's own count. */
  expected: number;
  durable: number;
  all: number;
  readonly archive: ArchiveCheck;
}

/** Checks that delayed messages have their exchange, and that each exchange has as many as it has counted. */
export class DelayCheck {
  private readonly byExchangeId = new Map<number, Tally>();
  private readonly report: DamageReport;

  constructor(report: DamageReport) {
    this.report = report;
  }

  add(key: Buffer, payload: Buffer): void {
    const exchangeId = numberIn(key, 0);
    const tally = this.byExchangeId.get(exchangeId) ?? { expected: 0, durable: 0, all: 0, archive: new ArchiveCheck() };
    this.byExchangeId.set(exchangeId, tally);
    if (key[0] === KIND.delayCount) {
      tally.expected = decodeJson<number>(payload);
    } else if (key[0] === KIND.delayed) {
      tally.all++;
      if (isDurable(payload)) tally.durable++;
    } else {
      tally.archive.add(key, payload);
    }
  }

  /** `swept` has, in hex, the key prefixes that are on their way out. */
  finish(definitionOf: (id: number) => Definition | undefined, swept: ReadonlySet<string>): void {
    const { report } = this;
    for (const [id, { expected, durable, all: indexed, archive }] of this.byExchangeId) {
      const exchange = definitionOf(id);
      const all = indexed + archive.count;
      if (exchange?.kind === 'exchange') {
        archive.finish(id, exchange.name, report);
        if (durable === expected) continue;
        report.note(
          `exchange ${quoted(exchange.name)}: ${counted(durable, 'delayed message')} in place of ${expected}`,
        );
        report.put(keyOf(KIND.delayCount, id), encodeJson(durable));
      } else if (all > 0 && !prefixesOwnedBy('exchange', id).some((prefix) => swept.has(prefix.toString('hex')))) {
        report.note(`an exchange is lost, and with it ${counted(all, 'delayed message')}`);
        for (const prefix of prefixesOwnedBy('exchange', id)) report.put(sweepKey(prefix), NO_BYTES);
      }
    }
  }
}
