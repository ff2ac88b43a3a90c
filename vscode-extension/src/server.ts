// Starts and stops the server, and shows its state in the status bar.

import * as vscode from "vscode";
import { DidChangeConfigurationNotification, State } from "vscode-languageclient/node";
import { Client } from "./client";
import { Colors } from "./colors";
import { locate } from "./locate";
import { selectedInterpreter } from "./python";

const STOP_MILLISECONDS = 10_000;

export class Server {
  private readonly status = vscode.window.createStatusBarItem("shapelsp", vscode.StatusBarAlignment.Right);
  private running: { client: Client; attached: vscode.Disposable } | undefined;
  private turn: Promise<void> = Promise.resolve();

  constructor(private readonly log: vscode.LogOutputChannel) {
    this.status.name = "shapelsp";
  }

  restart(): Promise<void> {
    return this.inTurn(async () => {
      await this.stop();
      await this.start();
    });
  }

  dispose(): Promise<void> {
    return this.inTurn(async () => {
      await this.stop();
      this.status.dispose();
    });
  }

  /** After other extensions came or went: has the server ask for its options again, or looks for one again. */
  reconsider(): Promise<void> {
    return this.inTurn(async () => {
      const notification = DidChangeConfigurationNotification.type;
      await (this.running ? this.running.client.sendNotification(notification, { settings: null }) : this.start());
    });
  }

  showStatus(): void {
    if (vscode.window.activeTextEditor?.document.languageId === "python") {
      this.status.show();
    } else {
      this.status.hide();
    }
  }

  /** Two restarts at once would leave a server behind. */
  private inTurn(step: () => Promise<void>): Promise<void> {
    this.turn = this.turn.then(step).catch((error) => this.log.error(`${error}`));
    return this.turn;
  }

  private async start(): Promise<void> {
    if (!vscode.workspace.isTrusted) {
      this.setStatus("$(shield) shapelsp: off", "It starts once you trust this workspace.", "workbench.trust.manage");
      return;
    }
    this.setStatus("$(loading~spin) shapelsp: starting", "Looking for the server.");
    const uris = (vscode.workspace.workspaceFolders ?? []).map(({ uri }) => uri);
    const folders = uris.map(({ fsPath }) => fsPath);
    const setting = [vscode.workspace.getConfiguration("shapelsp").get<string[] | string>("serverCommand", [])].flat();
    const selected = (uris.length ? uris : [undefined]).map((uri) => selectedInterpreter(this.log, uri));
    const interpreters = setting.length ? [] : (await Promise.all(selected)).filter(Boolean);
    const found = await locate({ setting, interpreters, folders }, (line) => this.log.info(line));
    if (!found) {
      this.setStatus("$(warning) shapelsp: not found", "Click to see where it was looked for.");
      void this.advise(setting.length > 0);
      return;
    }
    const client = new Client(found, folders[0], this.log);
    const colors = new Colors(client);
    const listener = client.onDidChangeState(({ newState }) => {
      if (newState === State.Running) {
        this.setStatus("$(check) shapelsp", `${found.version}, from ${found.origin}. Click for its log.`);
        colors.schedule();
      } else if (newState === State.Starting) {
        this.setStatus("$(loading~spin) shapelsp: starting", found.command);
      } else {
        this.setStatus("$(error) shapelsp: stopped", "Click for its log.");
      }
    });
    this.running = { client, attached: vscode.Disposable.from(colors, listener) };
    await client.start();
  }

  private async stop(): Promise<void> {
    const running = this.running;
    this.running = undefined;
    running?.attached.dispose();
    await running?.client.dispose(STOP_MILLISECONDS).catch((error) => this.log.warn(`${error}`));
  }

  private async advise(isConfigured: boolean): Promise<void> {
    const message = isConfigured
      ? "The setting shapelsp.serverCommand does not run shapelsp. Correct it, or remove it."
      : 'shapelsp is not installed. Run "pip install ." in a clone of shapelsp, with the Python (3.11 or later) of ' +
        "your project, or name the program in the setting shapelsp.serverCommand.";
    const actions: Record<string, [string, ...string[]]> = {
      "Try Again": ["shapelsp.restart"],
      "Open Setting": ["workbench.action.openSettings", "shapelsp.serverCommand"],
      "Show Output": ["shapelsp.showOutput"],
    };
    const action = actions[(await vscode.window.showWarningMessage(message, ...Object.keys(actions))) ?? ""];
    if (action) {
      await vscode.commands.executeCommand(...action);
    }
  }

  private setStatus(text: string, tooltip: string, command = "shapelsp.showOutput"): void {
    Object.assign(this.status, { text, tooltip, command });
    this.showStatus();
  }
}
