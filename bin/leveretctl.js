#!/usr/bin/env node
import '../dist/cli/leveretctl.js';
