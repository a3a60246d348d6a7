import type { Vhost } from '../../management/api-types.ts';
import type { Context, CtlCommand } from './command.ts';

const OF_NODE = ['status', 'cluster_status', 'environment', 'list_connections', 'list_channels'];
const OF_VHOST = ['queues', 'exchanges', 'bindings', 'consumers', 'permissions', 'policies'].map(
  (kind) => `list_${kind}`,
);

/** Runs other commands, which it is given, one after the other. */
export function reportCommand(commands: () => readonly CtlCommand[]): CtlCommand {
  async function runAll(context: Context, names: readonly string[]): Promise<void> {
    for (const name of names) {
      await commands()
        .find(({ usage }) => usage.split(' ')[0] === name)
        ?.run(context);
      context.out.banner('');
    }
  }
  return {
    usage: 'report',
    help: 'Show the status, the clients and the topology of every vhost',
    async run(context) {
      await runAll(context, OF_NODE);
      for (const { name } of await context.api.get<Vhost[]>('/vhosts?columns=name')) {
        await runAll({ ...context, vhost: name }, OF_VHOST);
      }
    },
  };
}
