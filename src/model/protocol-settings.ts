import type { AltNameType, BrokerSettings } from './broker-settings.ts';

export interface StompSettings {
  /** The login of a client that gives none. Without them it is the broker's anonymous login. */
  readonly defaultUser?: string;
  readonly defaultPassword?: string;
  readonly defaultVhost: string;
  readonly topicExchange: string;
  readonly nackRequeues: boolean;
  /** A client may begin with any frame, and is then logged in as if it had sent an empty CONNECT. */
  readonly implicitConnect: boolean;
  /** A client that gives no login is the user that its certificate names. */
  readonly certificateLogin: boolean;
  readonly hideServerInfo: boolean;
  readonly maxFrameBytes: number;
  /** Over WebSocket, a client that gives no login is the user of the request's `Authorization` header. */
  readonly useHttpAuth: boolean;
  /** Over WebSocket, frames that are UTF-8 go as binary messages too. */
  readonly binaryFrames: boolean;
}

export interface MqttSettings {
  readonly allowAnonymous: boolean;
  /** The login of a client that gives none. Without them it is the broker's anonymous login. */
  readonly defaultUser?: string;
  readonly defaultPassword?: string;
  readonly closesOnRefusal: boolean;
  /** The part of a client's certificate that its client identifier has to equal. */
  readonly clientIdFrom?: BrokerSettings['certificateLoginFrom'];
  readonly clientIdAltNameType: AltNameType;
  readonly clientIdAltNameIndex: number;
  readonly defaultVhost: string;
  readonly exchange: string;
  /** The most deliveries at QoS 1 and 2 that a client may leave unanswered. */
  readonly prefetch: number;
  readonly maxSessionExpirySeconds: number;
  readonly durableQueueType: 'classic' | 'quorum';
  readonly certificateLogin: boolean;
  /** A colon in a user's name does not set a vhost apart. */
  readonly ignoreColons: boolean;
  readonly maxConnectBytes: number;
  /** By default the broker's largest message. */
  readonly maxPacketBytes?: number;
}

export const STOMP_DEFAULTS: StompSettings = {
  defaultVhost: '/',
  topicExchange: 'amq.topic',
  nackRequeues: true,
  implicitConnect: false,
  certificateLogin: false,
  hideServerInfo: false,
  maxFrameBytes: 4 * 1024 * 1024,
  useHttpAuth: false,
  binaryFrames: false,
};

export const MQTT_DEFAULTS: MqttSettings = {
  allowAnonymous: true,
  closesOnRefusal: true,
  clientIdAltNameType: 'dns',
  clientIdAltNameIndex: 0,
  defaultVhost: '/',
  exchange: 'amq.topic',
  prefetch: 10,
  maxSessionExpirySeconds: 86_400,
  durableQueueType: 'classic',
  certificateLogin: false,
  ignoreColons: false,
  maxConnectBytes: 65_536,
};
