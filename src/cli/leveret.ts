import { Command } from 'commander';
import { OperatorError } from '../server/operator-error.ts';
import { StoreUnusable } from '../store/engines/engine.ts';
import { registerCheck } from './check.ts';
import { registerCompact } from './compact.ts';
import { registerMigrate } from './migrate.ts';
import { registerServe } from './serve.ts';

const program = new Command('leveret').description(
  "An AMQP 0-9-1 message broker that RabbitMQ's clients use unchanged",
);
registerServe(program);
registerCheck(program);
registerCompact(program);
registerMigrate(program);

program.parseAsync().catch((error) => {
  if (!(error instanceof OperatorError || error instanceof StoreUnusable)) throw error;
  program.error(`leveret: ${error.message}`);
});
