const path = require('path');

module.exports = {
  // The default ids are hashes of absolute paths, so each clone would build a different bundle.
  optimization: { moduleIds: 'natural', chunkIds: 'natural' },
  performance: false,
  resolve: { alias: { '@codemirror/lang-html': path.join(__dirname, 'lib/editor/no-html.js') } },
};
