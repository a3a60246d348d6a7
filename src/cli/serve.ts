import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { type Command, Option } from 'commander';
import type { Logger } from '../base/logger.ts';
import { loadConfig } from '../server/config/load-config.ts';
import { type ConfigOption, variablesOf } from '../server/config/setting.ts';
import { SETTING_GROUPS } from '../server/config/settings.ts';
import { launch } from '../server/launch.ts';
import { causeOf } from '../server/operator-error.ts';
import { otlpProtocolIn } from '../services/telemetry/variables.ts';
import { givenFlags } from './given-flags.ts';
import { createLogger } from './logger.ts';
import { V8Flags } from './v8-flags.ts';

const SETTINGS = Object.values(SETTING_GROUPS).flat();

export function registerServe(program: Command): void {
  const command = withSettings(program.command('serve'))
    .description('Run the broker')
    .addHelpText('after', () => `\nKeys of the file, and other variables:\n${SETTINGS.map(describeKeys).join('')}`)
    .action(() => serve(givenFlags(command)));
}

export function withSettings(command: Command): Command {
  command.option(
    '--config <file>',
    'A file in the syntax of rabbitmq.conf (env: RABBITMQ_CONFIG_FILE, LEVERET_CONFIG)',
  );
  for (const setting of SETTINGS) {
    if (setting.flag === undefined) continue;
    command.addOption(new Option(setting.flag, `${describe(setting)} (env: ${variablesOf(setting).join(', ')})`));
  }
  return command;
}

function describe({ help, byDefault }: ConfigOption): string {
  return byDefault === undefined ? help : `${help} (default: ${byDefault})`;
}

function describeKeys(setting: ConfigOption): string {
  const names = [...(setting.keys ?? []), ...(setting.flag ? [] : variablesOf(setting))];
  return names.length === 0 ? '' : `  ${names.join(', ')}\n      ${describe(setting)}\n`;
}

function writePidFile(path: string, logger: Logger): void {
  try {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, String(process.pid));
    process.on('exit', () => rmSync(path, { force: true }));
  } catch (error) {
    logger.warn({ path, cause: causeOf(error) }, 'Could not write the file of RABBITMQ_PID_FILE');
  }
}

async function serve(flags: ReadonlyMap<string, string>): Promise<void> {
  const { config, ignored } = loadConfig(flags, process.env);
  const logger = await createLogger(config.logLevel ?? 'info');
  for (const { name: key, place, why } of ignored) {
    logger.warn({ key, place: place || undefined, why }, 'This configuration key has no effect in Leveret');
  }

  const protocol = otlpProtocolIn(process.env, logger);
  const telemetry =
    protocol && (await (await import('../services/telemetry/telemetry.ts')).startTelemetry(protocol, logger));

  const onFatal = (error: unknown): never => {
    logger.fatal({ err: error }, 'Stopping after a fault that leaves the state of the broker unknown');
    process.exit(1);
  };
  const stop = (cause: string): void => {
    logger.info({ cause }, 'Stopping');
    starting
      .then((server) => server.close())
      .then(() => telemetry?.stop())
      .then(() => process.exit(0), onFatal);
  };
  const reload = (): void => void starting.then(({ node }) => node.reloadCertificates());
  const v8Flags = new V8Flags();
  // The control socket must be private from its first instant.
  process.umask(0o077);
  const starting = launch(
    { ...config, controlSocket: true },
    {
      logger,
      onFatal,
      onBroker: (broker) => telemetry?.watch(broker),
      onShutdown: () => stop('shutdown'),
      aroundLoading: (load) => v8Flags.withDefaults(load),
    },
  );
  process.on('SIGTERM', stop).on('SIGINT', stop).on('SIGHUP', reload);
  const { port, managementPort, managementUrl } = await starting;
  // Only now, so that a second start that fails leaves the first one's file alone.
  if (config.pidFile) writePidFile(config.pidFile, logger);
  // Not earlier, for the reason given at `withDefaults`.
  v8Flags.tune();
  process.on('uncaughtException', onFatal);
  logger.info({ port, managementPort, console: managementUrl }, 'Server startup complete');
}
