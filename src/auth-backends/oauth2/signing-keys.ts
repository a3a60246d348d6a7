/** The keys that the configuration names, beside those that a provider publishes. */
import { createPublicKey, createSecretKey, type JsonWebKey, type KeyObject } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { isAtom, isTuple, parseTerm, type Term } from '../../base/erlang-terms.ts';
import { decodeFile } from '../../base/text.ts';

export type SigningKey = () => Promise<KeyObject>;

/** `source` is the path of a PEM file, or one of the terms `{pem_file, …}`, `{pem, …}`, `{json, …}` and `{map, …}`. */
export function signingKey(source: string): SigningKey {
  if (!source.startsWith('{')) return keyInFile(source);
  const [form, content] = pairIn(parseTerm(source));
  if (form === 'pem_file') return keyInFile(String(content));
  const key = inlineKey(form, content);
  return async () => key;
}

/** The file is read for each token, so that a key which is replaced or taken away counts at once. */
function keyInFile(path: string): SigningKey {
  let last: { readonly bytes: Buffer; readonly key: KeyObject } | undefined;
  return async () => {
    const bytes = await readFile(path);
    if (!last?.bytes.equals(bytes)) last = { bytes, key: publicKeyIn(decodeFile(bytes, false), path) };
    return last.key;
  };
}

function publicKeyIn(pem: string, place: string): KeyObject {
  try {
    return createPublicKey(pem);
  } catch {
    throw new Error(`${place} holds no public key or certificate in PEM form`);
  }
}

function pairIn(term: Term): [name: string, value: Term | undefined] {
  const [name, value] = isTuple(term) ? term.tuple : [];
  return [isAtom(name) ? name.atom : String(name), value];
}

function inlineKey(form: string, content: Term | undefined): KeyObject {
  if (form === 'pem') return publicKeyIn(String(content), 'it');
  try {
    const jwk: JsonWebKey =
      form === 'map' && Array.isArray(content) ? Object.fromEntries(content.map(pairIn)) : JSON.parse(String(content));
    if (jwk.kty === 'oct' && jwk.k) return createSecretKey(jwk.k, 'base64url');
    // These two are the forms of Cloud Foundry's UAA.
    if (jwk.kty === 'MAC' && jwk.value) return createSecretKey(String(jwk.value), 'utf8');
    return jwk.value ? createPublicKey(String(jwk.value)) : createPublicKey({ key: jwk, format: 'jwk' });
  } catch {
    // The cause could quote a secret key.
    throw new Error('it is no JSON Web Key');
  }
}
