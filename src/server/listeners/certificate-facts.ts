import { X509Certificate } from 'node:crypto';
import type { TlsOptions } from 'node:tls';
import type { CertificateFacts } from '../../management/node-control.ts';

const PEM_CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

/** Describes what a listener has loaded, which may be older than its files. */
export function certificateFacts(keyPrefix: string, { cert, ca }: TlsOptions): CertificateFacts[] {
  return Object.entries({ certfile: cert, cacertfile: ca }).flatMap(([key, pems]) =>
    (String(pems).match(PEM_CERTIFICATE) ?? []).map((pem) => {
      const { subject = '', validTo } = new X509Certificate(pem);
      const expires_at = Date.parse(validTo);
      return { setting: `${keyPrefix}.${key}`, subject: subject.replaceAll('\n', ','), expires_at };
    }),
  );
}
