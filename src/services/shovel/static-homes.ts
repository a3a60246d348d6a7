import type { Broker } from '../../broker/broker.ts';
import type { StaticShovel } from '../../model/links/shovel-spec.ts';

/** RabbitMQ's static shovels belong to a node. Here each needs a vhost, for its stored place and its failover. */
export function staticShovelsByVhost({ context, vhosts }: Broker): Map<string, StaticShovel[]> {
  const { staticShovels = [], defaultVhost } = context.settings;
  const byVhost = new Map<string, StaticShovel[]>();
  for (const shovel of staticShovels) {
    const uris = [...shovel.spec.source.uris, ...shovel.spec.destination.uris];
    const local = uris.find(({ host }) => host === undefined);
    const choices = local ? [local.vhost ?? '/'] : [defaultVhost, ...uris.map(({ vhost = '/' }) => vhost)];
    const vhost = choices.find((name) => vhosts.spec(name)) ?? (choices[0] as string);
    if (!vhosts.spec(vhost)) context.log.warn({ shovel: shovel.name, vhost }, 'A static shovel waits for its vhost');
    byVhost.set(vhost, [...(byVhost.get(vhost) ?? []), shovel]);
  }
  return byVhost;
}
