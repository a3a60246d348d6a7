import type { Broker } from '../../broker/broker.ts';
import type { Forwarder } from '../../broker/session/connection-info.ts';
import type { Vhost } from '../../broker/vhost/vhost.ts';
import type { MqttSettings } from '../../model/protocol-settings.ts';
import type { ClientSocket } from '../transport/client-socket.ts';
import { SessionServer } from '../transport/session-server.ts';
import { MqttConnection, type MqttHost } from './connection.ts';
import { VhostSessions } from './vhost-sessions.ts';

/** Speaks MQTT. It reads each vhost's stored sessions as that is loaded, so that they expire and their wills are sent. */
export class MqttServer extends SessionServer implements MqttHost {
  readonly settings: MqttSettings;
  private readonly byVhost = new WeakMap<Vhost, Promise<VhostSessions>>();

  constructor(broker: Broker, forwarder: Forwarder<ClientSocket> | undefined, settings: MqttSettings) {
    super(broker, forwarder);
    this.settings = settings;
    for (const vhost of broker.vhosts.loaded()) this.preload(vhost);
    broker.context.events.listen((event) => {
      if (event.type === 'vhost.loaded') this.preload(event.vhost);
      if (event.type === 'vhost.unloaded')
        this.byVhost.get(event.vhost)?.then(
          (sessions) => sessions.stop(),
          () => undefined,
        );
    });
  }

  /** After a failure, the next client tries again. */
  sessionsOf(vhost: Vhost): Promise<VhostSessions> {
    let sessions = this.byVhost.get(vhost);
    if (!sessions) {
      sessions = VhostSessions.load(vhost, this.settings, this.broker.authBackend);
      sessions.catch(() => this.byVhost.delete(vhost));
      this.byVhost.set(vhost, sessions);
    }
    return sessions;
  }

  protected override connectionOn(socket: ClientSocket): MqttConnection {
    return new MqttConnection(socket, this);
  }

  private preload(vhost: Vhost): void {
    const { tasks, log } = this.broker.context;
    const failed = (error: unknown): void => {
      if (!vhost.stopping) log.error({ vhost: vhost.name, err: error }, 'Could not read the MQTT sessions');
    };
    tasks.track(this.sessionsOf(vhost).catch(failed));
  }
}
