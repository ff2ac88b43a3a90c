// Usage: main.js FAULT NOTES --version|server. Writes a line to NOTES when it has come as far as its fault.

const { spawn } = require("node:child_process");
const fs = require("node:fs");

const [fault, notes, command] = process.argv.slice(2);
const reached = () => fs.appendFileSync(notes, `${fault}\n`);

function answer(id, outcome) {
  const body = JSON.stringify({ jsonrpc: "2.0", id, ...outcome });
  process.stdout.write(`Content-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`);
}

function quit() {
  reached();
  process.exit(3);
}

function converse() {
  let heard = "";
  let hasAnswered = false;
  process.stdin.on("data", (chunk) => {
    heard += chunk;
    const id = /"id":(\d+),"method":"initialize"/.exec(heard)?.[1];
    if (id && !hasAnswered) {
      hasAnswered = true;
      if (fault === "hangs in initialize") {
        reached();
      } else if (fault === "refuses initialize") {
        reached();
        answer(Number(id), { error: { code: -32603, message: "not today" } });
      } else {
        answer(Number(id), { result: { capabilities: {} } });
      }
    } else if (heard.includes('"method":"initialized"')) {
      heard = "";
      (fault === "crashes" ? quit : reached)();
    }
  });
}

if (command === "--version" && fault !== "hangs at once") {
  console.log("shapelsp 0.0");
} else {
  process.on("SIGTERM", () => {});
  spawn("sleep", ["3600"], { stdio: "inherit" }); // as under a wrapper, a second process holds the pipes
  const behave = { "hangs at once": reached, "exits at once": quit }[fault] ?? converse;
  behave();
}
