// Loads a trace into Perfetto's trace processor, and prints the one string that a query selects.
//
// Usage: node perfetto.js FOLDER TRACE SQL
// FOLDER holds Perfetto's web build, whose worker script runs the processor as WebAssembly.
"use strict";
const fs = require("fs");
const path = require("path");
const vm = require("vm");

const [folder, trace, sql] = process.argv.slice(2);

// The little of Protocol Buffers that the processor's calls need.
const varint = (number) => (number < 128 ? [number] : [(number & 127) | 128, ...varint(number >>> 7)]);
const numberField = (id, number) => Buffer.from([...varint(id << 3), ...varint(number)]);
const bytesField = (id, bytes) => Buffer.concat([Buffer.from([...varint((id << 3) | 2), ...varint(bytes.length)]), bytes]);

function bytesFields(message, wanted) {
  const found = [];
  let at = 0;
  const next = () => (message[at] < 128 ? message[at++] : (message[at++] & 127) + 128 * next());
  while (at < message.length) {
    const tag = next();
    const value = tag % 8 === 1 ? 8 : next();
    if (tag === wanted * 8 + 2) found.push(message.subarray(at, at + value));
    if (tag % 8 !== 0) at += value;
  }
  return found;
}

const replies = [];
const texts = (...ids) => ids.reduce((messages, id) => messages.flatMap((message) => bytesFields(message, id)), [Buffer.concat(replies)]).map(String);

// The script expects a web worker, and asks for its WebAssembly by name.
const worker = vm.createContext({
  console: new console.Console(process.stderr),
  ...{ performance, crypto, setTimeout, TextDecoder, Uint8Array },
  WorkerGlobalScope: class {},
  location: { href: "worker" },
  XMLHttpRequest: class {
    open(_method, name) {
      this.response = fs.readFileSync(path.join(folder, name));
    }
    send() {}
  },
});
vm.runInContext(`var self = this; ${fs.readFileSync(path.join(folder, "engine_bundle.js"), "utf8")}`, worker);
const port = { postMessage: (bytes) => replies.push(bytes) };
worker.onmessage({ data: port });

// Node has nothing left to do once the processor is ready.
process.once("beforeExit", () => {
  const calls = [bytesField(101, fs.readFileSync(trace)), Buffer.alloc(0), bytesField(103, bytesField(1, Buffer.from(sql)))];
  // The methods that append a trace, finish it and query it are numbered from 1.
  calls.forEach((argument, index) => {
    port.onmessage({ data: bytesField(1, Buffer.concat([numberField(1, index), numberField(2, index + 1), argument])) });
  });
  const errors = [...texts(1, 201, 2), ...texts(1, 212, 1), ...texts(1, 203, 2)].join("");
  if (errors) throw new Error(errors);
  console.log(texts(1, 203, 3, 5).join("").replace(/\0$/, ""));
});
