// Outside programs that some tests need. Where one is missing, those tests are skipped by name.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter } from 'node:path';

export function isInstalled(command: string): boolean {
  return spawnSync(command, ['--version']).status === 0;
}

/** Chromium without its windows and toolbars, which opens a page in half the time. */
export const CHROMIUM = '/usr/bin/chromium-headless-shell';

/** From Debian's librabbitmq-client-java and libslf4j-java. */
const JAVA_CLIENT_JARS = ['amqp-client', 'slf4j-api', 'slf4j-nop'].map((name) => `/usr/share/java/${name}.jar`);

export const JAVA_CLIENT_CLASSPATH = JAVA_CLIENT_JARS.join(delimiter);

export function hasJavaClient(): boolean {
  return JAVA_CLIENT_JARS.every(existsSync) && isInstalled('javac');
}
