/** Reads the header that a proxy sends before its client's bytes, in versions 1 and 2 of HAProxy's PROXY protocol. */
import { isIP, SocketAddress } from 'node:net';

/** The client's connection as the proxy saw it. The names are those of a socket's properties. */
export interface ProxiedEnds {
  readonly remoteAddress: string;
  readonly remotePort: number;
  readonly localAddress: string;
  readonly localPort: number;
}

export interface ProxyHeader {
  readonly sizeBytes: number;
  /** Undefined for a connection that is the proxy's own, such as a health check. */
  readonly ends: ProxiedEnds | undefined;
}

export class BadProxyHeader extends Error {}

const V1_START = Buffer.from('PROXY ');
const V1_MAX_BYTES = 107;
const V1_LINE = /^PROXY TCP([46]) ([\da-fA-F:.]+) ([\da-fA-F:.]+) (\d{1,5}) (\d{1,5})$/;

const V2_START = Buffer.from('\r\n\r\n\0\r\nQUIT\n');
const V2_FIXED_BYTES = 16;
const V2_LOCAL = 0x20;
const V2_PROXY = 0x21;
/** By the byte that names the family and the transport: TCP over IPv4, and over IPv6. */
const V2_ADDRESS_BYTES: Readonly<Record<number, number>> = { 17: 4, 33: 16 };

const mayStartWith = (bytes: Buffer, start: Buffer): boolean =>
  bytes.subarray(0, start.length).equals(start.subarray(0, bytes.length));

/** Gives the header at the start of `bytes`, or if it is not whole yet, the fewest bytes that it can have. */
export function parseProxyHeader(bytes: Buffer): ProxyHeader | number {
  if (mayStartWith(bytes, V1_START)) return parseText(bytes);
  if (mayStartWith(bytes, V2_START)) return parseBinary(bytes);
  throw new BadProxyHeader('it did not begin with a header of the PROXY protocol');
}

function parseText(bytes: Buffer): ProxyHeader | number {
  const end = bytes.subarray(0, V1_MAX_BYTES).indexOf('\r\n');
  if (end < 0 && bytes.length < V1_MAX_BYTES) return bytes.length + 1;
  const line = bytes.toString('latin1', 0, end);
  if (line.startsWith('PROXY UNKNOWN')) throw new BadProxyHeader('the PROXY header names no client');
  const [, family, source = '', destination = '', ...ports] = V1_LINE.exec(line) ?? [];
  const [remotePort = 0, localPort = 0] = ports.map(Number);
  const isValid = [source, destination].every((address) => isIP(address) === Number(family));
  if (!isValid || Math.max(remotePort, localPort) > 65_535) throw new BadProxyHeader('the PROXY header is malformed');
  return {
    sizeBytes: end + 2,
    ends: { remoteAddress: canonical(source), remotePort, localAddress: canonical(destination), localPort },
  };
}

function parseBinary(bytes: Buffer): ProxyHeader | number {
  if (bytes.length < V2_FIXED_BYTES) return V2_FIXED_BYTES;
  const command = bytes.readUInt8(12);
  if (command !== V2_LOCAL && command !== V2_PROXY) {
    throw new BadProxyHeader('the PROXY header has an unknown version or command');
  }
  const sizeBytes = V2_FIXED_BYTES + bytes.readUInt16BE(14);
  if (bytes.length < sizeBytes) return sizeBytes;
  if (command === V2_LOCAL) return { sizeBytes, ends: undefined };

  const width = V2_ADDRESS_BYTES[bytes.readUInt8(13)];
  // Extensions may follow the addresses, and are passed over.
  const body = bytes.subarray(V2_FIXED_BYTES, sizeBytes);
  if (width === undefined || body.length < 2 * width + 4) {
    throw new BadProxyHeader('the PROXY header names no TCP client');
  }
  const ends = {
    remoteAddress: addressOf(body.subarray(0, width)),
    localAddress: addressOf(body.subarray(width, 2 * width)),
    remotePort: body.readUInt16BE(2 * width),
    localPort: body.readUInt16BE(2 * width + 2),
  };
  return { sizeBytes, ends };
}

const addressOf = (bytes: Buffer): string =>
  bytes.length === 4 ? bytes.join('.') : canonical(bytes.toString('hex').replace(/.{4}(?=.)/g, '$&:'));

/** As a socket would spell it, so that one address is one client for the throttle of logins. */
const canonical = (address: string): string =>
  new SocketAddress({ address, family: address.includes(':') ? 'ipv6' : 'ipv4' }).address;
