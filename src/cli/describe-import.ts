import type { ImportReport } from '../definitions/report.ts';

export function describeImport({ imported, vhosts, skipped }: ImportReport, isDryRun: boolean): string[] {
  const [importing, skipping] = isDryRun ? ['Would import', 'Would skip'] : ['Imported', 'Skipped'];
  const brokerWide = Object.entries(imported).flatMap(([section, count]) => (count > 0 ? `${section} ${count}` : []));
  const lines = [
    ...skipped.map(({ kind, name, reason }) => `${skipping} ${kind} '${name}': ${reason}`),
    ...(brokerWide.length > 0 ? [`${importing} into the broker: ${brokerWide.join(', ')}`] : []),
    ...vhosts.map(({ name, ...sections }) => {
      const counts = Object.entries(sections).map(
        ([section, { written, unchanged }]) =>
          `${section} ${written}${unchanged > 0 ? ` (${unchanged} unchanged)` : ''}`,
      );
      return `${importing} into vhost '${name}': ${counts.join(', ')}`;
    }),
  ];
  return lines.length > 0 ? lines : ['The file has no entries'];
}
