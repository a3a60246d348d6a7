import type { LoginTrial } from '../../management/api-types.ts';
import { type CtlCommand, noVhost, passwordFrom } from './command.ts';
import { CtlFailure } from './failure.ts';

function describeVhost({ vhost, patterns, resources }: LoginTrial['vhosts'][number]): string[] {
  const rights = Object.entries(patterns ?? {}).map(([access, pattern]) => `${access} "${pattern}"`);
  return [
    `Vhost "${vhost}": ${rights.join(', ') || 'the provider is asked about each name'}`,
    ...resources.map(({ resource, name, allowed }) => `  ${resource} "${name}": ${allowed.join(', ') || 'nothing'}`),
  ];
}

function describe(trial: LoginTrial): string[] {
  const { refusals, user, authenticated_by, backend, tags = [], expires_at, vhosts } = trial;
  const grantor = backend === authenticated_by ? '' : `, with rights from ${backend}`;
  return [
    ...refusals.map((refusal) => `Refused by ${refusal}`),
    `Accepted by ${authenticated_by} as "${user}"${grantor}`,
    `Tags: [${tags.join(', ')}]`,
    ...(expires_at === undefined ? [] : [`Expires: ${new Date(expires_at).toISOString()}`]),
    ...(vhosts.length > 0 ? vhosts.flatMap(describeVhost) : ['No vhost that was asked about is open to this user']),
  ];
}

export const TRY_LOGIN: CtlCommand = {
  usage: 'try_login <username> [password]',
  help: 'Try a password or a token, and show which backend answers and with what rights',
  options: {
    '--certificate': 'The name comes from a certificate, and there is no password',
    '--from <address>': "The client's address",
    '--queue <name>': 'Also ask about this queue',
    '--exchange <name>': 'Also ask about this exchange',
    '--routing-key <key>': 'Also ask about this topic of that exchange',
  },
  async run({ api, out, option, vhost, namesVhost }, username, given?: string) {
    if (option('routing-key') !== undefined && option('exchange') === undefined) {
      throw new CtlFailure('usage', '--routing-key needs --exchange');
    }
    const body = {
      username,
      password: option('certificate') ? undefined : await passwordFrom(given),
      from: option('from'),
      vhost: namesVhost ? vhost : undefined,
      queue: option('queue'),
      exchange: option('exchange'),
      routing_key: option('routing-key'),
    };
    const trial = await api.post<LoginTrial>('/auth/try-login', { body, refusals: noVhost(vhost) });
    if (!trial.accepted) throw new CtlFailure('refused', `the login is refused: ${trial.refusals.join('; ')}`);
    out.data(describe(trial), trial);
  },
};
