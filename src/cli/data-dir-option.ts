import { Option } from 'commander';
import { defaultDataDir } from '../server/config/data-dir.ts';
import { withEnvFile } from '../server/config/environment.ts';

/** For the commands that work on a stopped broker's folder. It finds the same one as `serve`. */
export function dataDirOption(): Option {
  return new Option('--data-dir <folder>', "The broker's data folder (env: LEVERET_DATA_DIR)").default(
    defaultDataDir(withEnvFile(process.env)),
  );
}
