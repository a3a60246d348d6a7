import { request } from '../../lib/http.ts';

/** The API creates and replaces with the same PUT. A form called "New" must not replace. */
export async function assertUnused(list: string, name: string): Promise<void> {
  const existing = await request<{ name: string }[]>('GET', `${list}?columns=name`);
  if (existing.some((each) => each.name === name)) throw new Error(`The name ${name} is taken.`);
}
