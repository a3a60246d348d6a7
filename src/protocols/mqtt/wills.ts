import mqttPacket, { type IConnectPacket, type IPublishPacket } from 'mqtt-packet';
import { decodePacket } from './packet-reader.ts';
import type { Will } from './session.ts';

export function willOf({ will }: IConnectPacket): Will | undefined {
  if (!will) return undefined;
  const { topic, payload, qos = 0, retain = false } = will;
  const { willDelayInterval = 0, ...properties } = will.properties ?? {};
  const packet = { cmd: 'publish', topic, payload, qos, retain, properties, dup: false, messageId: 1 } as const;
  const bytes = mqttPacket.generate(packet, { protocolVersion: 5 });
  return { packet: bytes.toString('base64'), delaySeconds: willDelayInterval };
}

export const publishOfWill = ({ packet }: Will): IPublishPacket =>
  decodePacket(Buffer.from(packet, 'base64'), 5) as IPublishPacket;
