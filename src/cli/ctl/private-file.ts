import { closeSync, fchmodSync, fstatSync, fsyncSync, ftruncateSync, openSync, writeFileSync } from 'node:fs';

/** Opens a file empty, and readable by its owner alone. One whose mode cannot be changed is left as it was. */
export function openPrivateFile(path: string): number {
  const fd = openSync(path, 'a', 0o600);
  // A device or a pipe, such as /dev/stdout, keeps its mode.
  if (fstatSync(fd).isFile()) {
    fchmodSync(fd, 0o600);
    ftruncateSync(fd);
  }
  return fd;
}

export function syncAndClose(fd: number): void {
  if (fstatSync(fd).isFile()) fsyncSync(fd);
  closeSync(fd);
}

export function writePrivateFile(path: string, content: string): void {
  const fd = openPrivateFile(path);
  writeFileSync(fd, content);
  syncAndClose(fd);
}
