const load = require('./load.cjs');

exports.startTestBroker = async (options) => (await load('testing/index.js')).startTestBroker(options);
