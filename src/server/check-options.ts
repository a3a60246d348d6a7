/** A misspelt `dataDir` would otherwise give a broker that forgets everything. */
export function checkOptions(caller: string, options: object, known: readonly string[]): void {
  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown === undefined) return;
  throw new TypeError(`${caller} has no option ${JSON.stringify(unknown)}; it has ${known.join(', ')}`);
}
