import { OperatorError } from '../server/operator-error.ts';
import { StoreUnusable } from '../store/kv/engine.ts';
import { createProgram } from './program.ts';

const program = createProgram();
program.parseAsync().catch((error) => {
  if (!(error instanceof OperatorError || error instanceof StoreUnusable)) throw error;
  program.error(`leveret: ${error.message}`);
});
