/** The second syntax's commands that delete many objects, or change the URIs of all links. */
import { compilePattern } from '../../base/pattern.ts';
import { pattern } from '../../server/config/values.ts';
import { fillPath } from '../ctl/api-client.ts';
import { parseOption } from '../ctl/command.ts';
import { CtlFailure } from '../ctl/failure.ts';
import { type Action, type Fields, type Invocation, required } from './action.ts';

const PARTIAL_SUCCESS_EXIT_CODE = 3;

interface Outcome {
  readonly name: string;
  readonly outcome: 'deleted' | 'failed' | 'would be deleted';
  readonly reason?: string;
}

async function deleteEach({ api, fields }: Invocation, route: string, names: readonly string[]): Promise<Outcome[]> {
  const outcomes: Outcome[] = [];
  for (const name of names) {
    try {
      await api.send('DELETE', fillPath(`${route}/:name`, { ...fields, name }), { allowMissing: true });
      outcomes.push({ name, outcome: 'deleted' });
    } catch (error) {
      if (!(error instanceof CtlFailure)) throw error;
      outcomes.push({ name, outcome: 'failed', reason: error.message });
      if (fields.fail_fast === 'true') break;
    }
  }
  return outcomes;
}

const OPTIONAL = ['approve', 'dry_run', 'strict', 'fail_fast', 'detailed_exit_codes', 'idempotently', 'output'];

const deleteMultiple = (route: string, spared?: string): Action => ({
  required: ['name_pattern'],
  optional: Object.fromEntries(OPTIONAL.map((name) => [name, undefined])),
  async run(given) {
    const { api, printer, fields } = given;
    const isDryRun = fields.dry_run === 'true';
    if (!isDryRun && fields.approve !== 'true')
      throw new CtlFailure('usage', 'this deletes every match; give --approve, or --dry-run to list them');
    const wanted = compilePattern(parseOption('name-pattern', required(fields, 'name_pattern'), pattern));
    const all = await api.get<{ name: string }[]>(`${fillPath(route, fields)}?columns=name`);
    const names = all.map(({ name }) => name).filter((name) => name !== spared && wanted.test(name));
    const outcomes = isDryRun
      ? names.map((name): Outcome => ({ name, outcome: 'would be deleted' }))
      : await deleteEach(given, route, names);
    (fields.output === 'json' ? printer.asJson() : printer).list(outcomes, []);

    const failed = outcomes.filter(({ outcome }) => outcome === 'failed').length;
    if (failed === 0) return;
    if (failed === outcomes.length || fields.strict === 'true')
      throw new CtlFailure('refused', `${failed} of ${names.length} could not be deleted`);
    if (fields.detailed_exit_codes === 'true') process.exitCode = PARTIAL_SUCCESS_EXIT_CODE;
  },
});

/** The URI's key for each of the fields that turn verification on. */
const TLS_FILES: Fields = {
  node_local_ca_certificate_bundle_path: 'cacertfile',
  node_local_client_certificate_file_path: 'certfile',
  node_local_client_private_key_file_path: 'keyfile',
};

/** The rest of the URI stays as it was written, which `URL` would not promise. */
function withQuery(uri: string, changes: Fields): string {
  const [base, query = ''] = uri.split(/\?(.*)/s);
  const kept = query.split('&').filter((pair) => pair !== '' && !Object.hasOwn(changes, pair.replace(/=.*/s, '')));
  const added = Object.entries(changes).map(
    ([key, text]) => `${key}=${encodeURIComponent(text).replaceAll('%2F', '/')}`,
  );
  return `${base}?${[...kept, ...added].join('&')}`;
}

const peerVerification = (component: string, key: string, isEnabled: boolean): Action => ({
  required: isEnabled ? Object.keys(TLS_FILES) : [],
  async run({ api, printer, fields }) {
    const files = Object.entries(isEnabled ? TLS_FILES : {}).map(([field, name]) => [name, required(fields, field)]);
    const changes = { verify: isEnabled ? 'verify_peer' : 'verify_none', ...Object.fromEntries(files) };
    type Link = { vhost: string; name: string; value: Record<string, string | string[]> };
    for (const { vhost, name, value } of await api.get<Link[]>(`/parameters/${component}`)) {
      const uris = value[key] ?? [];
      const changed = Array.isArray(uris) ? uris.map((uri) => withQuery(uri, changes)) : withQuery(uris, changes);
      const body = { value: { ...value, [key]: changed } };
      await api.send('PUT', fillPath(`/parameters/${component}/:vhost/:name`, { vhost, name }), { body });
      printer.note(`${name} in ${vhost} updated`);
    }
  },
});

export const BULK_ACTIONS: Readonly<Record<string, Action>> = {
  'queues delete_multiple': deleteMultiple('/queues/:vhost'),
  'vhosts delete_multiple': deleteMultiple('/vhosts', '/'),
  ...Object.fromEntries(
    [true, false].flatMap((isEnabled) => {
      const verb = `${isEnabled ? 'en' : 'dis'}able_tls_peer_verification_for_all`;
      return [
        [`shovels ${verb}_source_uris`, peerVerification('shovel', 'src-uri', isEnabled)],
        [`shovels ${verb}_destination_uris`, peerVerification('shovel', 'dest-uri', isEnabled)],
        [`federation ${verb}_upstreams`, peerVerification('federation-upstream', 'uri', isEnabled)],
      ];
    }),
  ),
};
