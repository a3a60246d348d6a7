import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { exactJson } from '../base/exact-json.ts';
import { parseJson } from '../base/json.ts';
import type { Broker } from '../broker/broker.ts';
import { type DefinitionsFile, IMPORTED_HASH_PARAMETER, readDefinitions } from '../definitions/file.ts';
import { type ImportOptions, importDefinitions } from '../definitions/import.ts';
import type { ImportReport } from '../definitions/report.ts';
import { refusalOf } from '../management/api/errors.ts';
import { atOwner } from '../management/api/peers.ts';
import type { Peers } from '../management/node-control.ts';
import type { ServerConfig } from './config/server-config.ts';
import { attempt, OperatorError } from './operator-error.ts';

interface Source {
  readonly name: string;
  readonly file: DefinitionsFile;
  /** Of the JSON alone, so that neither other line ends nor a release that reads more fields count as a change. */
  readonly hash: () => string;
}

/** The definitions of the configuration. They are read before the store is touched, and imported at the start. */
export class StartupDefinitions {
  private readonly sources: readonly Source[];
  private readonly skipsUnchanged: boolean;

  private constructor(sources: readonly Source[], skipsUnchanged: boolean) {
    this.sources = sources;
    this.skipsUnchanged = skipsUnchanged;
  }

  static async read(config: ServerConfig): Promise<StartupDefinitions> {
    return new StartupDefinitions(await sourcesOf(config), config.skipUnchangedDefinitions === true);
  }

  get userNames(): string[] {
    return this.sources.flatMap(({ file }) => file.users.map(({ name }) => name));
  }

  async importInto(broker: Broker, peers: Peers | undefined): Promise<ImportReport[]> {
    const { globalParameters, context } = broker;
    const name = IMPORTED_HASH_PARAMETER;
    const hash = this.skipsUnchanged ? this.sources.map((source) => source.hash()).join() : undefined;
    if (hash !== undefined && globalParameters.get(name)?.value === hash) {
      context.log.info({}, 'The definitions have not changed, and are not imported again');
      return [];
    }
    const reports = await this.importAll(broker, peers);
    // Only now, so that an import that was cut short is done again.
    if (hash === undefined) globalParameters.delete(name);
    else globalParameters.set([name], { name, value: hash });
    await broker.saved();
    return reports;
  }

  private async importAll(broker: Broker, peers: Peers | undefined): Promise<ImportReport[]> {
    const options: ImportOptions = { atOwner: (...args) => atOwner({ broker, peers }, ...args) };
    const reports: ImportReport[] = [];
    for (const { name, file } of this.sources) {
      const report = await importDefinitions(broker, file, options).catch((error) => {
        const refusal = refusalOf(error);
        throw refusal ? new OperatorError(`cannot import ${name}: ${refusal.message}`) : error;
      });
      reports.push(report);
    }
    return reports;
  }
}

async function sourcesOf({ definitions = {}, definitionsUrl, definitionsTls }: ServerConfig): Promise<Source[]> {
  if (definitionsUrl !== undefined) {
    const { fetchDefinitions } = await import('./fetch-definitions.ts');
    const { name, content } = await fetchDefinitions(definitionsUrl, definitionsTls);
    return [read(name, () => content)];
  }
  if (typeof definitions !== 'string') return [read('the definitions', () => definitions)];
  return filesAt(definitions).map((path) => read(path, () => readFileSync(path)));
}

function read(name: string, content: () => Uint8Array | object): Source {
  return attempt(`import ${name}`, () => {
    const given = content();
    const json = (): string => exactJson(given instanceof Uint8Array ? parseJson(given) : given);
    return { name, file: readDefinitions(given), hash: () => createHash('sha256').update(json()).digest('hex') };
  });
}

function filesAt(path: string): string[] {
  return attempt(`read ${path}`, () => {
    if (!statSync(path).isDirectory()) return [path];
    const names = readdirSync(path).filter((name) => /\.json$/i.test(name));
    return names.sort().map((name) => join(path, name));
  });
}
