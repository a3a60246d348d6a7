#!/usr/bin/env node
require('./load-bundle.js').load('./leveretctl.cjs');
