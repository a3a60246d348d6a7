import { vhostNames } from './access.ts';
import { path } from './http.ts';
import { vhostScope } from './router.ts';

/** A queue or an exchange. */
export interface Named {
  readonly vhost: string;
  readonly name: string;
}

export const DEFAULT_EXCHANGE = 'amq.default';

export const queuePath = ({ vhost, name }: Named): string => path`queues/${vhost}/${name}`;
export const exchangePath = ({ vhost, name }: Named): string => path`exchanges/${vhost}/${name || DEFAULT_EXCHANGE}`;

/** A list, narrowed to the chosen vhost if there is one. */
export const scoped = (list: string): string => (vhostScope.value ? path`${list}/${vhostScope.value}` : list);

/** The same for connections and channels, which the API lists under their vhost. */
export const scopedClients = (list: string): string =>
  vhostScope.value ? path`vhosts/${vhostScope.value}/${list}` : list;

/** Whether rows may come from different vhosts, and so must say which. */
export const spansVhosts = (): boolean => vhostScope.value === '' && vhostNames.value.length > 1;
