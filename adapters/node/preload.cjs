// `jitbeacon record` has every Node process and worker load this first, through NODE_OPTIONS.
// It must never throw or print, and must parse in any Node that has NODE_OPTIONS (8 and later).
'use strict';

// How the recorder, and nobody else, asks for V8's own jitdump.
const OUR_PERF_PROF = /^--perf_prof (?=--require )/;

/** @param {() => void} step */
function attempt(step) {
  try {
    step();
    return true;
    // eslint-disable-next-line no-unused-vars -- Node 8 needs the binding.
  } catch (error) {
    return false;
  }
}

/** --perf-prof makes V8 open a log in the working directory, which nobody wants. */
function removeV8Log() {
  const fs = require('fs');
  for (const fd of fs.readdirSync('/proc/self/fd')) {
    attempt(() => {
      const path = fs.readlinkSync(`/proc/self/fd/${fd}`, 'buffer');
      if (/\/isolate-0x[0-9a-f]+(-\d+)?-v8\.log$/.test(path.toString())) fs.unlinkSync(path);
    });
  }
}

/** The recorder unlinks V8's dump once it has it open. The program is not to come across it. */
function waitForDumpToGo() {
  const fs = require('fs');
  for (let waited = 0; waited < 1000 && fs.existsSync(`jit-${process.pid}.dump`); waited++) {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
  }
}

function start() {
  const versions = process.versions;
  if (versions.electron || versions.bun || versions.deno) return;

  const options = process.env.NODE_OPTIONS || '';
  const allOptions = `${options} ${process.execArgv.join(' ')}`;
  const v8Flags = [];

  // Gives each interpreted function a frame of its own. V8 aborts on it when it has no JIT, which
  // is why it is not in NODE_OPTIONS.
  if (!/jitless|lite.mode|build.snapshot|interpreted.frames.native.stack/.test(allOptions)) {
    v8Flags.push('--interpreted-frames-native-stack');
  }
  if (OUR_PERF_PROF.test(options)) {
    // A child or a worker may start in a read-only directory, and would then print its log.
    process.env.NODE_OPTIONS = options.replace(OUR_PERF_PROF, '');
    v8Flags.push('--no-log', '--no-log-code', '--no-logfile-per-isolate', '--logfile=+');
    attempt(removeV8Log);
    attempt(waitForDumpToGo);
  }

  const settings = {
    directory: process.env.JITBEACON_NODE_DIR || '',
    v8Flags: v8Flags.join(' '),
    uptime: process.uptime(),
  };
  const loaded = attempt(() => process.dlopen({ exports: settings }, `${__dirname}/addon.node`));
  if (!loaded && OUR_PERF_PROF.test(options)) require('v8').setFlagsFromString(settings.v8Flags);
}

attempt(start);
attempt(() => delete require.cache[__filename]);
