export interface AttemptCounts {
  succeeded: number;
  failed: number;
}

export interface LoginSource {
  readonly protocol: string;
  readonly host: string;
  readonly username: string;
}

/** Strangers choose the names, so beyond this many sources the one that was seen first is forgotten. */
const MAX_SOURCES = 10_000;

/** Counts logins by protocol, under RabbitMQ's names for the protocols, and on request by address and user too. */
export class LoginAttempts {
  readonly byProtocol = new Map<string, AttemptCounts>();
  readonly bySource = new Map<string, LoginSource & AttemptCounts>();
  tracksSources = false;

  count(source: LoginSource, hasSucceeded: boolean): void {
    const outcome = hasSucceeded ? 'succeeded' : 'failed';
    const counts = this.byProtocol.get(source.protocol) ?? { succeeded: 0, failed: 0 };
    counts[outcome]++;
    this.byProtocol.set(source.protocol, counts);
    if (!this.tracksSources) return;

    const key = `${source.protocol} ${source.host} ${source.username}`;
    const ofSource = this.bySource.get(key) ?? { ...source, succeeded: 0, failed: 0 };
    ofSource[outcome]++;
    this.bySource.set(key, ofSource);
    if (this.bySource.size > MAX_SOURCES) this.bySource.delete(this.bySource.keys().next().value as string);
  }
}
