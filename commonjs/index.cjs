const load = require('./load.cjs');

exports.startBroker = async (options) => (await load('index.js')).startBroker(options);
