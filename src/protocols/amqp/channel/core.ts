import type { Caller } from '../../../broker/auth/authorizer.ts';
import type { ConnectionInfo } from '../../../broker/node/clients.ts';
import type { Origin } from '../../../broker/router/firehose.ts';
import type { Vhost } from '../../../broker/vhost/vhost.ts';
import type { MethodFields, MethodName } from '../../../codec/methods.ts';
import type { AmqpError } from '../../../model/errors.ts';
import type { Traffic } from '../../../model/traffic.ts';
import type { Outbox } from '../connection/outbox.ts';
import type { Throttle } from '../connection/throttle.ts';
import type { Transport } from '../connection/transport.ts';

/** A consumer that was out of room, and wants to know when that may have changed. */
export interface BlockedConsumer {
  wake(): void;
}

/** What a channel needs of its connection. */
export interface ChannelHost {
  readonly session: ConnectionInfo;
  readonly vhost: Vhost;
  readonly caller: Caller;
  readonly transport: Transport;
  readonly throttle: Throttle;
  readonly frameMaxBytes: number;
  /** The client understands a `basic.cancel` from the broker. */
  readonly hearsOfCancels: boolean;
  readonly awaitingSocket: Set<BlockedConsumer>;
  /** Over all its channels. */
  unfinishedBytes: number;
  transactionBytes: number;
  /**
   * The channel's next frames wait until the promise has ended and `then` has segment. If the channel closes first,
   * `then` is not called. A rejection or a throw is a refusal of the method in hand.
   */
  hold<Result>(channel: ChannelCore, until: Promise<Result>, then?: (result: Result) => void): void;
  /** Closes the channel for a reason that is none of its methods. */
  interrupt(channel: ChannelCore, error: AmqpError): void;
  forget(channel: ChannelCore): void;
}

/** What the parts of a channel share. */
export interface ChannelCore {
  readonly number: number;
  readonly connection: ChannelHost;
  readonly session: ConnectionInfo;
  readonly vhost: Vhost;
  readonly outbox: Outbox;
  readonly origin: Origin;
  readonly traffic: Traffic;
  readonly isOpen: boolean;
  send<Name extends MethodName>(name: Name, fields: MethodFields<Name>): void;
}
