/** The user name in a client's certificate, spelt as RabbitMQ spells it, so that users who were moved here still match. */
import type { X509Certificate } from 'node:crypto';
import { isIPv6, SocketAddress } from 'node:net';
import type { TLSSocket } from 'node:tls';
import type { AltNameType, BrokerSettings } from '../../model/broker-settings.ts';

type Settings = Pick<BrokerSettings, 'certificateLoginFrom' | 'certificateAltNameType' | 'certificateAltNameIndex'>;

/** By OpenSSL's names. RabbitMQ writes the attributes that it knows in capitals, and the others as numbers. */
const ATTRIBUTE_NAMES: Readonly<Record<string, string>> = {
  GN: 'GIVENNAME',
  street: '2.5.4.9',
  description: '2.5.4.13',
  businessCategory: '2.5.4.15',
  postalAddress: '2.5.4.16',
  postalCode: '2.5.4.17',
  postOfficeBox: '2.5.4.18',
  telephoneNumber: '2.5.4.20',
  name: '2.5.4.41',
  x500UniqueIdentifier: '2.5.4.45',
  dnQualifier: '2.5.4.46',
  role: '2.5.4.72',
  organizationIdentifier: '2.5.4.97',
  unstructuredName: '1.2.840.113549.1.9.2',
  unstructuredAddress: '1.2.840.113549.1.9.8',
  jurisdictionL: '1.3.6.1.4.1.311.60.2.1.1',
  jurisdictionST: '1.3.6.1.4.1.311.60.2.1.2',
  jurisdictionC: '1.3.6.1.4.1.311.60.2.1.3',
};

const ALT_NAME_LABELS: Readonly<Record<AltNameType, string>> = {
  dns: 'DNS',
  ip: 'IP Address',
  email: 'email',
  uri: 'URI',
  other_name: 'othername',
};

/** Node writes a value as a JSON string if it could be mistaken for more than one. */
const ALT_NAME = /([^:]+):("(?:[^"\\]|\\.)*"|[^,]*)(?:, |$)/gy;

/** Undefined without a verified certificate, or if it lacks the part that the settings name. */
export function certificateName(socket: TLSSocket, settings: Settings): string | undefined {
  const certificate = socket.authorized ? socket.getPeerX509Certificate() : undefined;
  if (!certificate) return undefined;
  switch (settings.certificateLoginFrom) {
    case 'common_name':
      return [certificate.toLegacyObject().subject?.CN ?? []].flat().join(',') || undefined;
    case 'distinguished_name':
      return distinguishedName(certificate) || undefined;
    case 'subject_alternative_name':
      return altNames(certificate, settings.certificateAltNameType)[settings.certificateAltNameIndex] || undefined;
  }
}

/** Node lists the parts as they are stored, with their punctuation escaped. RFC 4514 names the last one first. */
function distinguishedName({ subject = '' }: X509Certificate): string {
  const spell = (attribute: string): string =>
    attribute
      .replace(/^[^=]+/, (name) => ATTRIBUTE_NAMES[name] ?? name.toUpperCase())
      .replace(/\P{ASCII}+/gu, (text) => encodeURIComponent(text).replaceAll('%', '\\'));
  return subject
    .split('\n')
    .reverse()
    .map((part) => part.split(' + ').map(spell).join('+'))
    .join(',');
}

/** A name that cannot be read is empty, so that it keeps its place in the list and logs nobody in. */
function altNames({ subjectAltName = '' }: X509Certificate, type: AltNameType): string[] {
  return [...subjectAltName.matchAll(ALT_NAME)]
    .filter(([, label]) => label === ALT_NAME_LABELS[type])
    .map(([, , written = '']) => {
      const name: string = written.startsWith('"') ? JSON.parse(written) : written;
      if (type === 'other_name') return /^\w+:(.*)/s.exec(name)?.[1] ?? '';
      return type === 'ip' && isIPv6(name) ? new SocketAddress({ address: name, family: 'ipv6' }).address : name;
    });
}
