// Starts a headless Chromium that connects to nothing.
'use strict';
const fs = require('fs');
const path = require('path');
const {playwright} = require('./install.cjs');

const isFile = (f) => fs.existsSync(f) && fs.statSync(f).isFile();

function findChromium() {
  const dirs = (process.env.PATH ?? '').split(path.delimiter);
  const found = process.env.CHROMIUM ||
      ['chromium', 'chromium-browser', 'google-chrome'].flatMap((n) => dirs.map((d) => path.join(d, n))).find(isFile);
  if (!found) throw new Error('chromium not found: install it (apt-get install chromium) or set $CHROMIUM');
  return found;
}

function launch() {
  const executablePath = findChromium();
  return playwright().chromium.launch({
    executablePath,
    args: [
      '--disable-gpu', '--disable-quic', '--no-first-run', '--disable-background-networking',
      '--disable-component-update', '--disable-sync',
      '--no-proxy-server', '--host-resolver-rules=MAP * ^NOTFOUND',  // Fails IP addresses too, before the resolver runs.
    ],
  });
}

module.exports = {isFile, launch};
