import { encodeTable, type FieldTable } from '../../codec/field-table.ts';

const MOST_TABLES = 64;
const MOST_TABLE_BYTES = 1024;

/** Lets queues that are declared alike hold one table of arguments. It remembers only the latest few. */
export class SharedTables {
  private readonly byBytes = new Map<string, FieldTable>();

  /** The table itself, or an equal one that is in use already. */
  equalTo(table: FieldTable): FieldTable {
    const bytes = encodeTable(table).toString('latin1');
    const known = this.byBytes.get(bytes);
    if (known) return known;
    if (this.byBytes.size === MOST_TABLES) this.byBytes.clear();
    if (bytes.length <= MOST_TABLE_BYTES) this.byBytes.set(bytes, table);
    return table;
  }
}
