import { Command } from 'commander';
import { PRODUCT_VERSION } from '../model/product.ts';
import { registerCheck } from './check.ts';
import { registerCheckConfig } from './check-config.ts';
import { registerCompact } from './compact.ts';
import { registerMigrate } from './migrate.ts';
import { registerServe } from './serve.ts';

export function createProgram(): Command {
  const program = new Command('leveret')
    .description("An AMQP 0-9-1 message broker that RabbitMQ's clients use unchanged")
    .version(PRODUCT_VERSION, '--version', 'Print the version');
  registerServe(program);
  registerCheck(program);
  registerCheckConfig(program);
  registerCompact(program);
  registerMigrate(program);
  return program;
}
