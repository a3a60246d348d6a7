import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Broker } from '../broker/broker.ts';
import { type DefinitionsFile, readDefinitions } from '../definitions/file.ts';
import { importDefinitions } from '../definitions/import.ts';
import { refusalOf } from '../management/api/errors.ts';
import { atOwner } from '../management/api/peers.ts';
import type { Peers } from '../management/node-control.ts';
import { attempt, OperatorError } from './operator-error.ts';

interface Source {
  readonly name: string;
  readonly file: DefinitionsFile;
}

/** The definitions of the configuration. They are read before the store is touched, and imported at every start. */
export class StartupDefinitions {
  private readonly sources: readonly Source[];

  constructor(definitions: string | object) {
    this.sources =
      typeof definitions === 'string'
        ? filesAt(definitions).map((path) => read(path, () => readFileSync(path)))
        : [read('the definitions', () => definitions)];
  }

  get haveUsers(): boolean {
    return this.sources.some(({ file }) => file.users.length > 0);
  }

  async importInto(broker: Broker, peers: Peers | undefined): Promise<void> {
    for (const { name, file } of this.sources) {
      await importDefinitions(broker, file, { atOwner: (...args) => atOwner({ broker, peers }, ...args) }).catch(
        (error) => {
          const refusal = refusalOf(error);
          throw refusal ? new OperatorError(`cannot import ${name}: ${refusal.message}`) : error;
        },
      );
    }
  }
}

function read(name: string, content: () => Uint8Array | object): Source {
  return { name, file: attempt(`import ${name}`, () => readDefinitions(content())) };
}

function filesAt(path: string): string[] {
  return attempt(`read ${path}`, () => {
    if (!statSync(path).isDirectory()) return [path];
    const names = readdirSync(path).filter((name) => name.endsWith('.json'));
    return names.sort().map((name) => join(path, name));
  });
}
