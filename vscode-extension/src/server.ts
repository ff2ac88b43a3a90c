// Starts and stops the server, and shows its state in the status bar.

import * as vscode from "vscode";
import { DidChangeConfigurationNotification } from "vscode-languageclient/node";
import { advise, type Failure } from "./advice";
import { Client } from "./client";
import { Colors } from "./colors";
import { locate } from "./locate";
import { Program } from "./program";
import { selectedInterpreter } from "./python";
import { serverCommand } from "./settings";
import { Latest, unlessAborted } from "./waiting";

// A server that crashes is started again, unless it has done so this often in this time.
const MOST_CRASHES = 5;
const CRASH_MILLISECONDS = 180_000;

export class Server {
  private readonly status = vscode.window.createStatusBarItem("shapelsp", vscode.StatusBarAlignment.Right);
  // Two starts at once would leave a server behind, and one that hangs must not hold up the next.
  private readonly changes = new Latest((error) => this.log.error(`${error}`));
  private running: { client: Client; colors: Colors } | undefined;

  constructor(private readonly log: vscode.LogOutputChannel) {
    this.status.name = "shapelsp";
  }

  restart(): Promise<void> {
    return this.replace([]);
  }

  dispose(): Promise<void> {
    return this.changes.run(async () => {
      await this.stop();
      this.status.dispose();
    });
  }

  /** After extensions or folders came or went: has the server ask for its options again, or looks for one again. */
  reconsider(): Promise<void> {
    const client = this.running?.client;
    return client?.isRunning()
      ? client
          .sendNotification(DidChangeConfigurationNotification.type, { settings: null })
          .catch((error) => this.log.warn(`${error}`))
      : this.restart();
  }

  showStatus(): void {
    if (vscode.window.activeTextEditor?.document.languageId === "python") {
      this.status.show();
    } else {
      this.status.hide();
    }
  }

  /** `crashes` are the times of those that led here. */
  private replace(crashes: number[]): Promise<void> {
    return this.changes.run(async (signal) => {
      this.setStatus("$(loading~spin) shapelsp: starting", "Looking for the server.");
      await this.stop();
      const failure = crashes.length < MOST_CRASHES ? await this.start(crashes, signal) : "crashing";
      if (failure) {
        await this.stop();
        signal.throwIfAborted();
        this.fail(failure);
      }
    });
  }

  /** Every wait here ends with the signal. */
  private async start(crashes: number[], signal: AbortSignal): Promise<Failure | undefined> {
    if (!vscode.workspace.isTrusted) {
      this.setStatus("$(shield) shapelsp: off", "It starts once you trust this workspace.", "workbench.trust.manage");
      return undefined;
    }
    const setting = serverCommand();
    if (!setting) {
      return "malformed";
    }
    const uris = (vscode.workspace.workspaceFolders ?? []).map(({ uri }) => uri);
    const folders = uris.map(({ fsPath }) => fsPath);
    const asked = setting.length ? [] : uris.length ? uris : [undefined];
    const selected = await unlessAborted(signal, Promise.all(asked.map((uri) => selectedInterpreter(this.log, uri))));
    const places = { setting, interpreters: selected.filter(Boolean), folders };
    const found = await locate(places, (line) => this.log.info(line), signal);
    if (!found) {
      return setting.length ? "wrong" : "missing";
    }
    const program = new Program(found.command, [...found.args, "server"], folders[0]);
    const client = new Client(program, this.log);
    this.running = { client, colors: new Colors(client) };
    const ended = program.ended.then((how) => this.log.info(`The server stopped: ${how}.`));
    if (!(await unlessAborted(signal, client.open()))) {
      return "unstarted";
    }
    this.setStatus("$(check) shapelsp", `${found.version}, from ${found.origin}. Click for its log.`);
    this.running.colors.schedule();
    void ended.then(() => {
      if (!signal.aborted) {
        const now = Date.now();
        void this.replace([...crashes.filter((time) => now - time < CRASH_MILLISECONDS), now]);
      }
    });
    return undefined;
  }

  private async stop(): Promise<void> {
    const running = this.running;
    this.running = undefined;
    running?.colors.dispose();
    await running?.client.close();
  }

  private fail(failure: Failure): void {
    if (failure === "unstarted" || failure === "crashing") {
      this.setStatus("$(error) shapelsp: stopped", "Click for its log.");
    } else {
      this.setStatus("$(warning) shapelsp: not found", "Click to see where it was looked for.");
    }
    void advise(failure);
  }

  private setStatus(text: string, tooltip: string, command = "shapelsp.showOutput"): void {
    Object.assign(this.status, { text, tooltip, command });
    this.showStatus();
  }
}
