#!/usr/bin/env node
// This folder is CommonJS, since Node takes longer to start an ES module.
require('./load-bundle.js').load('./leveret.cjs');
