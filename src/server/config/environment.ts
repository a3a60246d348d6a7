import { OperatorError } from '../operator-error.ts';
import { type Environment, readTextFile } from './conf-file.ts';

const ASSIGNMENT = /^(?:export\s+)?(\w+)=(?:'([^']*)'|"([^"`\\]*)"|([^\s"'`\\;&|]*))\s*(?:\s#.*)?$/;
const REFERENCE = /\$(?:\{(\w+)\}|(\w+))/g;

/** Adds the variables of `rabbitmq-env.conf`, where they have no `RABBITMQ_` in front. The environment beats the file. */
export function withEnvFile(environment: Environment): Environment {
  const path = environment.RABBITMQ_CONF_ENV_FILE;
  if (!path) return environment;
  const assigned: Record<string, string> = {};
  for (const [index, untrimmed] of readTextFile(path).split('\n').entries()) {
    const line = untrimmed.trim();
    if (line === '' || line.startsWith('#')) continue;
    const [, name, literal, quoted, bare] = ASSIGNMENT.exec(line) ?? [];
    const template = quoted ?? bare ?? '';
    if (name === undefined || template.replace(REFERENCE, '').includes('$')) {
      throw new OperatorError(`${path}:${index + 1}: expected NAME=value; Leveret does not run this file as a script`);
    }
    const expand = (_reference: string, braced?: string, plain = braced ?? ''): string =>
      assigned[plain] ?? environment[plain] ?? '';
    assigned[name] = literal ?? template.replace(REFERENCE, expand);
  }
  const variables = Object.entries(assigned).map(([name, text]) => {
    const variable = /^(RABBITMQ|LEVERET)_/.test(name) ? name : `RABBITMQ_${name}`;
    return [variable, environment[variable] || text];
  });
  return { ...environment, ...Object.fromEntries(variables) };
}

/** The value of `variable`, or else what is in the file that `variable_FILE` names, as with Docker's secrets. */
export function readSecret(environment: Environment, variable: string): string | undefined {
  const fileVariable = `${variable}_FILE`;
  const [text, path] = [environment[variable], environment[fileVariable]];
  if (path === undefined || (path === '' && text)) return text;
  if (text) throw new OperatorError(`${variable} and ${fileVariable} exclude each other`);
  if (path === '') throw emptyVariable(fileVariable);
  const secret = readTextFile(path, `${fileVariable} (${path})`).trim();
  if (secret === '' || secret.includes('\n')) throw new OperatorError(`${fileVariable}: ${path} must hold one line`);
  return secret;
}

/** Compose and systemd turn a variable that someone forgot into an empty one, and the default may be unsafe. */
export const emptyVariable = (variable: string): OperatorError =>
  new OperatorError(`${variable} is empty; give it a value, or unset it to get the default`);
