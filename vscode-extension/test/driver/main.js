const fs = require("node:fs");
const http = require("node:http");
const os = require("node:os");
const path = require("node:path");
const { json } = require("node:stream/consumers");
const vscode = require("vscode");

exports.activate = () => {
  const socket = path.join(os.homedir(), "driver"); // the home is the test's scratch folder, which only its owner can enter
  fs.rmSync(socket, { force: true });
  const server = http.createServer(async (request, response) => {
    try {
      const { source, args } = await json(request);
      response.end(JSON.stringify({ value: await new Function(`return ${source}`)()(vscode, ...args) }));
    } catch (error) {
      response.end(JSON.stringify({ error: `${error}` }));
    }
  });
  server.listen(socket);
};
