import { OperatorError } from '../../operator-error.ts';
import { type ConfigOption, type ServeConfig, set } from '../setting.ts';
import * as value from '../values.ts';

export const DEFINITIONS: readonly ConfigOption[] = [
  {
    flag: '--definitions <path>',
    keys: ['definitions.local.path', 'load_definitions', 'management.load_definitions'],
    help: 'A definitions file, or a folder of them, to import at every start',
    neverEmpty: true,
    read: set('definitions', value.nonEmpty),
  },
  {
    keys: ['definitions.https.url'],
    help: 'Where to fetch them instead. The server is verified, unless definitions.tls.verify says otherwise',
    read: set('definitionsUrl', value.httpsUrl),
  },
  {
    keys: ['definitions.import_backend'],
    help: 'local_filesystem or https: which one to use when both a path and a URL are set',
    read: set(
      'definitionsBackend',
      value.oneOf({
        local_filesystem: 'local',
        local: 'local',
        rabbit_definitions_import_local_filesystem: 'local',
        https: 'https',
        http: 'https',
        rabbit_definitions_import_https: 'https',
      }),
    ),
  },
  {
    keys: ['definitions.skip_if_unchanged'],
    help: 'true imports them only when they differ from those of the last start',
    byDefault: 'false',
    read: set('skipUnchangedDefinitions', value.boolean),
  },
];

/** A source that is named and not read would leave the broker with `guest` in place of its users. */
export function checkDefinitionsSource({ definitions, definitionsUrl, definitionsBackend }: ServeConfig): void {
  if (definitionsBackend === 'https' && !definitionsUrl) {
    throw new OperatorError('definitions.import_backend = https needs definitions.https.url');
  }
  if (definitionsBackend === 'local' && !definitions) {
    throw new OperatorError('definitions.import_backend = local_filesystem needs definitions.local.path');
  }
  if (definitionsUrl && (definitions || definitionsBackend) && definitionsBackend !== 'https') {
    throw new OperatorError('definitions.https.url needs definitions.import_backend = https here');
  }
}
