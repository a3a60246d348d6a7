/** What `startBroker` and `startTestBroker` have in common for STOMP, MQTT and WebSocket. */

/** Each port opens only if it is given. 0 takes a free one. */
export interface ProtocolOptions {
  readonly stompPort?: number;
  readonly mqttPort?: number;
  /** STOMP over WebSocket. */
  readonly webStompPort?: number;
  /** MQTT over WebSocket. */
  readonly webMqttPort?: number;
  /** Takes AMQP over WebSocket on the port of the option `managementPort`. */
  readonly webAmqp?: boolean;
}

/** Each is undefined without its option. */
export interface ProtocolUrls {
  /** As in `stomp://127.0.0.1:61613`. */
  readonly stompUrl: string | undefined;
  /** As in `mqtt://127.0.0.1:1883`. */
  readonly mqttUrl: string | undefined;
  /** As in `ws://127.0.0.1:15674/ws`. */
  readonly webStompUrl: string | undefined;
  readonly webMqttUrl: string | undefined;
  readonly webAmqpUrl: string | undefined;
}
