import { createHmac, randomBytes } from 'node:crypto';
import type { Credentials } from './backend.ts';

/** Tells credentials apart without keeping them. It is keyed, so no table of common passwords helps to read one. */
export class Fingerprints {
  private readonly key = randomBytes(32);

  of(credentials: Credentials): string {
    return createHmac('sha256', this.key)
      .update(JSON.stringify([credentials.kind, credentials.username]))
      .update(credentials.kind === 'certificate' ? '' : credentials.password)
      .digest()
      .toString('latin1', 0, 16);
  }
}
