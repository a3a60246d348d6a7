import type { Session } from '../../broker/session/session.ts';
import type { PacketWriter } from './packet-writer.ts';
import type { MqttSession } from './session.ts';
import type { VhostSessions } from './vhost-sessions.ts';

/** What the parts of an open connection share. */
export interface ConnectionParts {
  /** The broker's session, which lasts as long as the connection. */
  readonly session: Session;
  /** MQTT's session, which may last longer. */
  readonly state: MqttSession;
  readonly sessions: VhostSessions;
  readonly writer: PacketWriter;
  /** Sends a PUBACK or its like after the earlier ones, and with `awaitsCommit` once this turn's changes are on disk. */
  answer(answer: number, awaitsCommit: boolean): void;
  /** Closes the connection. */
  fail(error: unknown): void;
}
