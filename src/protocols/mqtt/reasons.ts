import { DecodeError } from '../../codec/wire.ts';
import { AmqpError, REPLY_CODES } from '../../model/errors.ts';

/** The reason codes of version 5. */
export const REASON = {
  success: 0,
  disconnectWithWill: 0x04,
  noMatchingSubscribers: 0x10,
  noSubscriptionExisted: 0x11,
  unspecified: 0x80,
  malformedPacket: 0x81,
  protocolError: 0x82,
  implementationSpecific: 0x83,
  unsupportedVersion: 0x84,
  invalidClientId: 0x85,
  badLogin: 0x86,
  notAuthorized: 0x87,
  serverUnavailable: 0x88,
  shuttingDown: 0x8b,
  badAuthenticationMethod: 0x8c,
  keepAliveTimeout: 0x8d,
  sessionTakenOver: 0x8e,
  invalidFilter: 0x8f,
  invalidTopic: 0x90,
  packetIdNotFound: 0x92,
  invalidTopicAlias: 0x94,
  packetTooLarge: 0x95,
  quotaExceeded: 0x97,
  administrativeAction: 0x98,
} as const;

export type Reason = keyof typeof REASON;

/** A refusal in MQTT's own terms. */
export class MqttError extends Error {
  readonly reason: Reason;

  constructor(reason: Reason, detail: string) {
    super(detail);
    this.reason = reason;
  }
}

const BY_REPLY_CODE: Readonly<Record<number, Reason>> = {
  [REPLY_CODES.CONNECTION_FORCED]: 'administrativeAction',
  [REPLY_CODES.ACCESS_REFUSED]: 'notAuthorized',
  [REPLY_CODES.NOT_ALLOWED]: 'notAuthorized',
  [REPLY_CODES.RESOURCE_ERROR]: 'quotaExceeded',
};

export function reasonOf(error: Error): Reason {
  if (error instanceof MqttError) return error.reason;
  if (error instanceof DecodeError) return 'malformedPacket';
  if (!(error instanceof AmqpError)) return 'unspecified';
  if (/limit.* is reached/.test(error.detail)) return 'quotaExceeded';
  return BY_REPLY_CODE[error.replyCode] ?? 'implementationSpecific';
}

const CONNACK_CODES_BEFORE_5: Partial<Record<Reason, number>> = {
  unsupportedVersion: 1,
  invalidClientId: 2,
  implementationSpecific: 3,
  serverUnavailable: 3,
  unspecified: 3,
  badLogin: 4,
  notAuthorized: 5,
  quotaExceeded: 5,
};

/** Undefined where versions 3.1 and 3.1.1 close the socket without a CONNACK. */
export const connackCodeBefore5 = (reason: Reason): number | undefined => CONNACK_CODES_BEFORE_5[reason];
