/** `flatMap` that does its work only as the result is read. */
export function* allOf<Owner, Item>(
  owners: Iterable<Owner>,
  itemsOf: (owner: Owner) => Iterable<Item>,
): Generator<Item> {
  for (const owner of owners) yield* itemsOf(owner);
}
