#!/usr/bin/env node
import '../dist/cli/leveret.js';
