import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { createSecureContext } from 'node:tls';
import { attempt, causeOf, OperatorError } from '../operator-error.ts';

const PEM_LIST = /-----BEGIN X509 CRL-----[^-]+-----END X509 CRL-----/g;
const DER_NAME = /\.(crl|r\d+)$/i;

function filesIn(folders: readonly string[]): string[] {
  const paths = folders.flatMap((folder) => readdirSync(folder).map((name) => join(folder, name)));
  return paths.filter((path) => statSync(path).isFile());
}

/** Each list as PEM. Files that hold none, such as the authorities' certificates, are passed over. */
export function readRevocationLists(keyPrefix: string, folders: readonly string[] = []): string[] {
  const key = `${keyPrefix}.crl_sources.1.path`;
  const lists = attempt(`read the folder of ${key}`, () => filesIn(folders)).flatMap((path) =>
    attempt(`read the revocation list ${path}`, () => listsIn(path)),
  );
  // With no list at all, OpenSSL would check nothing.
  if (lists.length === 0)
    throw new OperatorError(`${keyPrefix}.crl_check needs a folder with revocation lists in ${key}`);
  return lists;
}

function listsIn(path: string): string[] {
  const content = readFileSync(path);
  const text = content.toString('latin1');
  const isDer = DER_NAME.test(path) && !text.includes('X509 CRL');
  const lists = isDer
    ? [`-----BEGIN X509 CRL-----\n${content.toString('base64').replace(/.{64}(?=.)/g, '$&\n')}\n-----END X509 CRL-----`]
    : (text.match(PEM_LIST) ?? []);
  if (lists.length < text.split('BEGIN X509 CRL').length - 1) throw new Error('it is cut short');
  createSecureContext({ crl: lists });
  return lists;
}

/** A text that changes whenever one of the files does, or a file in the folders. It follows symbolic links. */
export function stampOf(files: readonly string[], folders: readonly string[]): string {
  try {
    return [...files, ...filesIn(folders)]
      .map((path) => {
        const { ino, size, ctimeMs } = statSync(path);
        return `${path} ${ino} ${size} ${ctimeMs}`;
      })
      .join();
  } catch (error) {
    return causeOf(error);
  }
}
