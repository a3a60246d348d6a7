/**
 * Names in the paths of the HTTP API. A URL drops the segments `.` and `..`, escaped or not, so those two names are
 * written with a `;` behind them. A `;` that belongs to a name is escaped.
 */

export const pathSegment = (name: string): string => (/^\.\.?$/.test(name) ? `${name};` : encodeURIComponent(name));

/** For a path that has been through the URL parser, and is still escaped. */
export const restoreDotSegments = (path: string): string => path.replace(/(?<=\/\.\.?);(?=\/|$)/g, '');
