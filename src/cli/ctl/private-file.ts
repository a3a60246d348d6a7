import { closeSync, fchmodSync, fstatSync, ftruncateSync, openSync, writeFileSync } from 'node:fs';

/** Only the owner can read the file, also if it existed before. One whose mode cannot be changed is left as it was. */
export function writePrivateFile(path: string, content: string): void {
  const fd = openSync(path, 'a', 0o600);
  try {
    // A device or a pipe, such as /dev/stdout, keeps its mode.
    if (fstatSync(fd).isFile()) {
      fchmodSync(fd, 0o600);
      ftruncateSync(fd);
    }
    writeFileSync(fd, content);
  } finally {
    closeSync(fd);
  }
}
