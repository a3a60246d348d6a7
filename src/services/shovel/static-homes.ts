import type { Broker } from '../../broker/broker.ts';
import type { StaticShovel } from '../../model/links/shovel-spec.ts';
import { homeVhostOf } from '../../model/links/static-home.ts';

export function staticShovelsByVhost({ context, vhosts }: Broker): Map<string, StaticShovel[]> {
  const { staticShovels = [], defaultVhost } = context.settings;
  const byVhost = new Map<string, StaticShovel[]>();
  for (const shovel of staticShovels) {
    const vhost = homeVhostOf(shovel, defaultVhost, (name) => vhosts.spec(name) !== undefined);
    if (!vhosts.spec(vhost)) context.log.warn({ shovel: shovel.name, vhost }, 'A static shovel waits for its vhost');
    byVhost.set(vhost, [...(byVhost.get(vhost) ?? []), shovel]);
  }
  return byVhost;
}
