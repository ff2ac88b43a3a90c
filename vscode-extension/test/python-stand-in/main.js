const vscode = require("vscode");
const { serve } = require("./server");

exports.activate = () => {
  const changes = new vscode.EventEmitter();
  const selected = new Map(); // by the name of the workspace folder
  const folderOf = (resource) =>
    resource ? vscode.workspace.getWorkspaceFolder(resource) : vscode.workspace.workspaceFolders[0];
  let server = serve({ preparesRename: false });
  let unanswered = 0;
  vscode.commands.registerCommand("standIn.select", (folder, path) => {
    selected.set(folder, path);
    changes.fire({ id: path, path, resource: vscode.workspace.workspaceFolders.find(({ name }) => name === folder) });
  });
  vscode.commands.registerCommand("standIn.unanswered", () => unanswered);
  vscode.commands.registerCommand("standIn.restartServer", (options) => {
    server.dispose();
    server = serve(options);
  });
  return {
    environments: {
      getActiveEnvironmentPath: (resource) => ({ path: selected.get(folderOf(resource)?.name) ?? "python" }),
      async resolveEnvironment({ path }) {
        if (path === "hangs") {
          unanswered += 1;
          await new Promise(() => {});
        }
        return path === "python" ? undefined : { executable: { uri: vscode.Uri.file(path) } };
      },
      onDidChangeActiveEnvironmentPath: changes.event,
    },
  };
};
