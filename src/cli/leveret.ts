import { OperatorError } from '../server/operator-error.ts';
import { StoreUnusable } from '../store/kv/engine.ts';
import { createProgram } from './program.ts';

// Every user of the machine can read a command line, and a store's URL may hold a password.
const commandLine = [process.argv0, ...process.execArgv, ...process.argv.slice(1)];
const shown = commandLine.map((word) => word.replace(/(postgres(?:ql)?:\/\/).*/is, '$1'));
if (shown.some((word, at) => word !== commandLine[at])) process.title = shown.join(' ');

const run = async (): Promise<unknown> => createProgram().parseAsync();
run().catch((error) => {
  if (!(error instanceof OperatorError || error instanceof StoreUnusable)) throw error;
  console.error(`leveret: ${error.message}`);
  process.exit(1);
});
