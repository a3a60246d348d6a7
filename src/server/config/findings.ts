/** What became of one key, variable, flag or plugin. It never holds a value that could be a secret. */
export interface Finding {
  readonly verdict: 'used' | 'overridden' | 'ignored' | 'refused';
  /** Empty for a fault that is not one setting's, such as a file that cannot be read. */
  readonly name: string;
  /** The file and the line, or the variable that holds the key. Empty for a flag or a variable. */
  readonly place: string;
  readonly why?: string;
}

export function describeFinding({ name, place, why }: Finding): string {
  // The place of an Erlang term ends with the term's name, which is often the whole key.
  return [place, place.endsWith(`: ${name}`) ? '' : name, why].filter(Boolean).join(': ');
}
