#!/bin/sh
# Type-check, lint and build the extension in a copy, and fail if bundle/ is not what the source builds.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT

tar -C "$here" --exclude=./node_modules --exclude=./lib --exclude=./bundle -cf - . | tar -C "$copy" -xf -
cd "$copy"
if grep -q '"resolved"' package-lock.json; then
  echo "package-lock.json names a registry. Run 'npm install' with the .npmrc of labextension/." >&2
  exit 1
fi
npm ci --prefer-offline --ignore-scripts --loglevel=error
npm run lint
npm run build
if ! diff -rq "$here/bundle" bundle; then
  echo "labextension/bundle is out of date. Run 'npm ci && npm run build' there and commit it." >&2
  exit 1
fi
