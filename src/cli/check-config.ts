import type { Command } from 'commander';
import { describeFinding, type Finding } from '../server/config/findings.ts';
import { inspectConfig } from '../server/config/load-config.ts';
import type { ServeConfig } from '../server/config/setting.ts';
import { Node } from '../server/node.ts';
import { OperatorError } from '../server/operator-error.ts';
import { describeImport } from './describe-import.ts';
import { givenFlags } from './given-flags.ts';
import { printable } from './printable.ts';
import { withSettings } from './serve.ts';

export function registerCheckConfig(program: Command): void {
  const command = withSettings(program.command('check-config'))
    .description('Say which settings are used, have no effect or would stop the start; exits with 1 if any would')
    .action(() => checkConfig(givenFlags(command)));
}

async function checkConfig(flags: ReadonlyMap<string, string>): Promise<void> {
  const { config, findings } = inspectConfig(flags, process.env);
  const having = (...verdicts: Finding['verdict'][]): string[] =>
    findings.filter(({ verdict }) => verdicts.includes(verdict)).map(describeFinding);
  const { imports, refusals } = config ? await rehearse(config) : { imports: [], refusals: having('refused') };
  printSection('Used', having('used'));
  printSection('No effect', having('overridden', 'ignored'));
  printSection('Definitions, on a new store', imports);
  printSection('Stops the start', refusals);
  if (config && refusals.length === 0) console.log(`Nothing here stops the start. The data is ${placeOfData(config)}.`);
  else process.exitCode = 1;
}

/** Reads the certificates and the definitions. */
async function rehearse(config: ServeConfig): Promise<{ imports: string[]; refusals: string[] }> {
  try {
    const reports = await new Node(config, {}).dryRun();
    return { imports: reports.flatMap((report) => describeImport(report, true)), refusals: [] };
  } catch (error) {
    if (!(error instanceof OperatorError)) throw error;
    return { imports: [], refusals: [error.message] };
  }
}

function placeOfData({ store, inMemory, dataDir }: ServeConfig): string {
  if (store) return 'in PostgreSQL';
  return inMemory ? 'in memory only' : `in ${dataDir}`;
}

function printSection(title: string, lines: readonly string[]): void {
  const shown = lines.map((line) => `  ${printable(line)}\n`);
  if (lines.length > 0) console.log(`${title}:\n${shown.join('')}`);
}
