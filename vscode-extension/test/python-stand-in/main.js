const vscode = require("vscode");

exports.activate = () => {
  const changes = new vscode.EventEmitter();
  let uri;
  vscode.commands.registerCommand("standIn.select", () => {
    uri = vscode.Uri.joinPath(vscode.workspace.workspaceFolders[0].uri, "other", "bin", "python");
    changes.fire({ path: uri.fsPath });
  });
  vscode.languages.registerRenameProvider("python", {
    provideRenameEdits(document, position, name) {
      const edit = new vscode.WorkspaceEdit();
      edit.replace(document.uri, document.getWordRangeAtPosition(position), name);
      return edit;
    },
  });
  return {
    environments: {
      getActiveEnvironmentPath: () => ({ path: uri?.fsPath ?? "python" }),
      resolveEnvironment: async () => uri && { executable: { uri } },
      onDidChangeActiveEnvironmentPath: changes.event,
    },
  };
};
