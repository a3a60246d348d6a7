import type { QueueType } from '../../model/broker-settings.ts';
import { KIND, keyOf, numberIn } from '../keys.ts';
import { type Definition, decodeDefinition } from '../metadata/definitions.ts';
import { kindOf } from '../record-kinds.ts';
import { decodeJson, encodeJson } from '../records.ts';
import type { StoredState } from '../vhost-store.ts';
import { DelayCheck } from './delays.ts';
import { JournalCheck } from './journal.ts';
import { DamageReport, quoted, salvagedName } from './report.ts';
import { SegmentCheck } from './segments.ts';
import { STREAM_KINDS, StreamCheck } from './streams.ts';

/** A vhost that has lost its counter of ids goes on this far above the highest id found, to stay clear of lost ones. */
const ID_JUMP = 2 ** 32;

const SEGMENT_KINDS: readonly unknown[] = [
  KIND.purgeCount,
  KIND.journal,
  KIND.segmentState,
  KIND.page,
  KIND.largeHead,
  KIND.largePiece,
];

const DELAY_KINDS: readonly unknown[] = [
  KIND.delayCount,
  KIND.delayed,
  KIND.delayIntake,
  KIND.delayRun,
  KIND.delayRunPage,
  KIND.delayRunIds,
];

/** Checks that a vhost's records fit together. Give it the sound ones in key order. */
export class VhostCheck {
  readonly report = new DamageReport();
  private hasState = false;
  private highestId = 0;
  private readonly definitions = new Map<number, Definition>();
  private readonly swept = new Set<string>();
  private readonly segments = new SegmentCheck(this.report);
  private readonly journal = new JournalCheck(this.segments, this.report);
  private readonly streams = new StreamCheck(this.report);
  private readonly delays = new DelayCheck(this.report);

  /** Throws if the payload cannot be decoded. */
  add(key: Buffer, payload: Buffer): void {
    const [kind] = key;
    if (kindOf(key)?.isJson) decodeJson(payload);
    if (kind === KIND.state) this.hasState = true;
    if (kind === KIND.definition) this.definitions.set(numberIn(key, 0), decodeDefinition(payload));
    if (kind === KIND.sweep) this.swept.add(key.toString('hex', 1));
    if (SEGMENT_KINDS.includes(kind)) this.journal.add(key, payload);
    if (STREAM_KINDS.includes(kind ?? 0)) this.streams.add(key, payload);
    if (DELAY_KINDS.includes(kind)) this.delays.add(key, payload);
    if (kindOf(key)?.endsWithId) this.highestId = Math.max(this.highestId, numberIn(key, -1));
  }

  /** Returns how many queued messages can be read. Messages without a queue count as a deleted queue's, unless `afterDamage`. */
  finish(afterDamage: boolean): number {
    if (!this.hasState) this.replaceState();
    this.dropLooseBindings();
    this.journal.finish();
    this.segments.finish((id) => this.labelOf(id) ?? (afterDamage ? this.replaceQueue(id, 'classic') : undefined));
    this.streams.finish((id) => this.labelOf(id) ?? this.replaceQueue(id, 'stream'), this.swept);
    this.delays.finish((id) => this.definitions.get(id), this.swept);
    return this.segments.messageCount + this.streams.messageCount;
  }

  private labelOf(queueId: number): string | undefined {
    const queue = this.definitions.get(queueId);
    return queue?.kind === 'queue' ? `queue ${quoted(queue.name)}` : undefined;
  }

  private replaceState(): void {
    const state: StoredState = { idLimit: this.highestId + ID_JUMP, cleanStop: false, suspectBelowId: 0 };
    this.report.note('its state record is lost, so all its messages count as redelivered');
    this.report.put(keyOf(KIND.state), encodeJson(state));
  }

  private replaceQueue(id: number, type: QueueType): string {
    const name = salvagedName(id);
    const definition = { kind: 'queue', name, type, autoDelete: false, arguments: '' };
    this.report.note(`a queue's name and arguments are lost; a salvage calls it ${quoted(name)}`);
    this.report.put(keyOf(KIND.definition, id), encodeJson(definition));
    return `queue ${quoted(name)}`;
  }

  private dropLooseBindings(): void {
    const known = new Set<string>();
    const exists = (kind: string, name: string): boolean =>
      known.has(`${kind}:${name}`) || (kind === 'exchange' && name.startsWith('amq.'));
    for (const [id, definition] of this.definitions) {
      if (definition.kind !== 'binding') {
        known.add(`${definition.kind}:${definition.name}`);
        continue;
      }
      const { source, destinationKind, destination } = definition;
      if (exists('exchange', source) && exists(destinationKind, destination)) continue;
      this.report.note(
        `the binding from ${quoted(source)} to ${destinationKind} ${quoted(destination)} has lost an end`,
      );
      this.report.delete(keyOf(KIND.definition, id));
    }
  }
}
