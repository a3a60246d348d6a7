import { readTextFile } from '../conf-file.ts';
import { CIPHERS, type Encryption, HASHES, parseIterations } from '../encrypted-values.ts';
import type { ConfigOption } from '../setting.ts';
import * as value from '../values.ts';
import { type Row, row, section } from './rows.ts';

function passphrase(text: string): string {
  if (text === 'prompt') throw new value.BadValue('Leveret does not ask at the start; give {file, "path"}');
  return value.nonEmpty(text);
}

const firstLineOf = (path: string): string => value.nonEmpty(readTextFile(path).replace(/\n.*/s, ''));

const ROWS: readonly Row<Encryption>[] = [
  row('passphrase', 'The passphrase of encrypted values', 'passphrase', passphrase),
  row('passphrase.file', 'A file with the passphrase as its first line', 'passphrase', firstLineOf),
  row('cipher', 'One of leveretctl list_ciphers', 'cipher', value.oneOf(CIPHERS), 'aes_128_cbc'),
  row('hash', 'One of leveretctl list_hashes', 'hash', value.oneOf(HASHES), 'sha256'),
  row('iterations', 'The rounds that derive the key from the passphrase', 'iterations', parseIterations, 1),
];

export const ENCRYPTION: readonly ConfigOption[] = section('config_entry_decoder.', 'encryption', ROWS);
