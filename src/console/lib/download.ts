/** A plain link would lack the header that the session needs, so a file is fetched first and then handed over. */
export function download(content: Blob, fileName: string): void {
  const url = URL.createObjectURL(content);
  Object.assign(document.createElement('a'), { href: url, download: fileName }).click();
  URL.revokeObjectURL(url);
}
