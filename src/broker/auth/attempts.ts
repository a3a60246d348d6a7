/** Counts logins by protocol, under RabbitMQ's names for the protocols. */
export class LoginAttempts {
  readonly byProtocol = new Map<string, { succeeded: number; failed: number }>();

  count(protocol: string, hasSucceeded: boolean): void {
    const counts = this.byProtocol.get(protocol) ?? { succeeded: 0, failed: 0 };
    counts[hasSucceeded ? 'succeeded' : 'failed']++;
    this.byProtocol.set(protocol, counts);
  }
}
