'use strict';
const js = require('@eslint/js');
const globals = require('globals');

module.exports = [
  { ignores: ['build*/', 'tests/data/'] },
  js.configs.recommended,
  {
    languageOptions: { sourceType: 'commonjs', globals: globals.node },
    rules: { eqeqeq: 'error', 'no-var': 'error', 'prefer-const': 'error', strict: 'error' },
  },
  {
    files: ['web/**'],
    languageOptions: { sourceType: 'module', globals: globals.browser },
  },
  // They hand functions to the browser.
  { files: ['tests/web/**', 'bench/viewer.js'], languageOptions: { globals: globals.browser } },
];
