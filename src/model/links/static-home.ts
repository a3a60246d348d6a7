import type { StaticShovel } from './shovel-spec.ts';

/** RabbitMQ's static shovels belong to a node. Here each needs a vhost, for its stored place and its failover. */
export function homeVhostOf({ spec }: StaticShovel, defaultVhost: string, exists: (vhost: string) => boolean): string {
  const uris = [...spec.source.uris, ...spec.destination.uris];
  const local = uris.find(({ host }) => host === undefined);
  if (local) return local.vhost ?? '/';
  return [defaultVhost, ...uris.map(({ vhost = '/' }) => vhost)].find(exists) ?? defaultVhost;
}
