import type { Command } from 'commander';

/** The options on the command line, by their names without dashes in front. A switch gives "true". */
export function givenFlags(command: Command): Map<string, string> {
  const flags = new Map<string, string>();
  for (const option of command.options) {
    const given: unknown = command.getOptionValue(option.attributeName());
    if (given !== undefined) flags.set(option.name(), String(given));
  }
  return flags;
}
