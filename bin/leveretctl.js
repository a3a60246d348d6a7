#!/usr/bin/env node
// Node ends with 0 if an `import()` never settles, and with 13 if its main module does not.
const unsettled = () => process.exit(13);
process.on('beforeExit', unsettled);
import('../dist/cli/leveretctl.js').then(() => process.off('beforeExit', unsettled));
