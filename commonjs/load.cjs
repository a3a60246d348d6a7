// Jest replaces `require`, refuses `import()` and fakes timers. Node's own loader puts the broker out of its reach.
module.exports = require('node:module')._load(`${__dirname}/import.cjs`);
