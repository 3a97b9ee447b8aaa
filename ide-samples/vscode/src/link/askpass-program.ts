// What ssh runs to ask a question. It passes the question to the extension, and prints the answer.

import { connect } from "node:net";

const { RMPROXY_ASKPASS_SOCKET: address = "", SSH_ASKPASS_PROMPT: kind } = process.env;
process.exitCode = 1;
const socket = connect(address);
socket.write(JSON.stringify({ prompt: process.argv.slice(2).join(" "), kind }) + "\n");
socket.on("data", () => (process.exitCode = 0)).on("error", () => (process.exitCode = 1));
socket.pipe(process.stdout);
