import type { TLSSocket } from 'node:tls';
import type { BrokerSettings } from '../../model/broker-settings.ts';

/** Undefined without a verified certificate, or if it lacks the part that the settings name. */
export function certificateName(socket: TLSSocket, { certificateLoginFrom }: BrokerSettings): string | undefined {
  if (!socket.authorized) return undefined;
  if (certificateLoginFrom === 'common_name')
    return [socket.getPeerCertificate().subject?.CN ?? []].flat().join(',') || undefined;
  // Node lists the parts as they are stored, each escaped already. RFC 4514 names the last one first.
  return socket.getPeerX509Certificate()?.subject?.split('\n').reverse().join(',');
}
