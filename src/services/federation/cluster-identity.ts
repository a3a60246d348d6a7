import { randomBytes } from 'node:crypto';
import type { Broker } from '../../broker/broker.ts';
import { closeAll } from '../../broker/node/clients.ts';
import { clientPropertiesOf } from '../../broker/session/connection-info.ts';
import { textOf } from '../../codec/field-values.ts';
import { DEFAULT_SETTINGS } from '../../model/broker-settings.ts';

/**
 * Federation tells brokers apart by their cluster names. Two with the default name would share a buffer upstream, and
 * each take the other's messages for its own that have looped. So a broker that has no name gets one with its first link.
 */
export async function distinctClusterName(broker: Broker): Promise<string> {
  if (broker.clusterName === DEFAULT_SETTINGS.clusterName) {
    const value = `${broker.clusterName}@${randomBytes(4).toString('hex')}`;
    await broker.change(async () => {
      if (broker.clusterName !== DEFAULT_SETTINGS.clusterName) return;
      broker.globalParameters.set(['cluster_name'], { name: 'cluster_name', value });
      broker.context.log.info({ clusterName: value }, 'The cluster is given a name of its own for federation');
      await broker.saved();
      // Other brokers' links learn the name only when they connect.
      const downstreams = [...broker.clients.all].filter(({ info }) => {
        const name = textOf(clientPropertiesOf(info).get('connection_name'));
        return info.peerHost !== '' && name?.startsWith('Federation link');
      });
      closeAll(downstreams, 'the cluster has been renamed');
    });
  }
  await broker.metadata.committer.whenDurable();
  return broker.clusterName;
}
