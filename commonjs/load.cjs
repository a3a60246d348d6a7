// Jest replaces `require`, `process` and `node:module`, refuses `import()` and fakes timers. The main context still has
// Node's own `process`, and through it Node's own loader, which puts the broker out of Jest's reach.
const { createRequire } = require('node:vm').runInThisContext('process').getBuiltinModule('node:module');

module.exports = createRequire(__filename)('./import.cjs');
