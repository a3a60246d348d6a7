import { CommanderError } from 'commander';
import { BadValue } from '../server/config/values.ts';
import { OperatorError } from '../server/operator-error.ts';
import { CtlFailure, EXIT_CODES } from './ctl/failure.ts';
import { createProgram } from './ctl/program.ts';
import { printable } from './printable.ts';

function fail(message: string, exitCode: number): void {
  console.error(`Error: ${printable(message)}`);
  process.exitCode = exitCode;
}

// Every user of the machine can read a command line, and this one may hold a password.
process.title = 'leveretctl';

// A reader such as `head` may leave before the table ends.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
});

async function run(): Promise<void> {
  const [first, ...rest] = process.argv.slice(2);
  // rabbitmqadmin gives other meanings to -p, -s and -n, so it cannot be one of the commands.
  if (first === 'admin') await (await import('./admin/program.ts')).runAdmin(rest);
  else await createProgram().parseAsync();
}

function report(error: unknown): void {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : EXIT_CODES.usage;
  else if (error instanceof CtlFailure) fail(error.message, EXIT_CODES[error.kind]);
  else if (error instanceof BadValue) fail(error.message, EXIT_CODES.usage);
  else if (error instanceof OperatorError) fail(error.message, EXIT_CODES.refused);
  else throw error;
}

// Node would end with 0 if a promise never settled. 13 is its own code for a main module that does not.
const exitUnsettled = (): never => process.exit(13);
process.on('beforeExit', exitUnsettled);
run()
  .catch(report)
  .finally(() => process.off('beforeExit', exitUnsettled));
