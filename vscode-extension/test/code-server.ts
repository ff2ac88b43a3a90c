// A real VS Code in a real browser, with a scratch profile and no way out to the network.

import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import * as http from "node:http";
import * as os from "node:os";
import * as path from "node:path";
import { json } from "node:stream/consumers";
import { type Browser, chromium, errors, type Locator, type Page } from "playwright-core";
import type * as vscode from "vscode";
import { eventually, PATIENCE, processesIn } from "./watching";

const SETTINGS = {
  "chat.disableAIFeatures": true,
  "editor.fontSize": 14,
  "editor.hover.above": false,
  "editor.inlayHints.maximumLength": 0,
  "editor.minimap.enabled": false,
  "editor.stickyScroll.enabled": false,
  "extensions.autoCheckUpdates": false,
  "extensions.ignoreRecommendations": true,
  "files.autoSave": "off",
  "git.enabled": false,
  "security.workspace.trust.startupPrompt": "never",
  "telemetry.telemetryLevel": "off",
  "update.mode": "none",
  "workbench.colorTheme": "Default Dark Modern",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "workbench.startupEditor": "none",
  "workbench.tips.enabled": false,
};

export function required(name: string): string {
  const value = process.env[name];
  if (!value) {
    throw new Error(`${name} is not set; run scripts/e2e`);
  }
  return value;
}

export class Workbench {
  private readonly prefix = fs.realpathSync(required("CODE_SERVER_PREFIX"));
  readonly scratch = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "shapelsp-editor-")));
  readonly folder = path.join(this.scratch, "project");
  private readonly extensions = path.join(this.scratch, "extensions");
  page!: Page;
  private readonly profile = path.join(this.scratch, "profile");
  private readonly driver = path.join(this.scratch, "driver");
  private server: ChildProcess | undefined;
  private browser: Browser | undefined;
  private timeout = PATIENCE;

  constructor() {
    process.on("exit", () => this.kill());
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
      process.on(signal, () => process.exit(1));
    }
  }

  async start(vsix: string): Promise<void> {
    fs.cpSync("test/python-stand-in", path.join(this.extensions, "ms-python.python-0.0.0"), { recursive: true });
    fs.cpSync("test/driver", path.join(this.extensions, "test.driver-0.0.0"), { recursive: true });
    fs.mkdirSync(path.join(this.profile, "User"), { recursive: true });
    fs.writeFileSync(path.join(this.profile, "User", "settings.json"), JSON.stringify(SETTINGS));
    const node = path.join(this.prefix, "bin", "node"); // the `code-server` wrapper splits arguments at spaces
    const common = [
      path.join(this.prefix, "share", "code-server", "out", "node", "entry.js"),
      ...["--user-data-dir", this.profile, "--extensions-dir", this.extensions],
      ...["--disable-telemetry", "--disable-update-check"],
    ];
    const env = { HOME: this.scratch, TMPDIR: this.scratch, PATH: "/usr/bin:/bin", EXTENSIONS_GALLERY: "{}" };
    execFileSync(node, [...common, "--install-extension", vsix], { env, timeout: PATIENCE });
    const serving = ["--bind-addr", "127.0.0.1:0", "--auth", "none", "--disable-proxy"];
    this.server = spawn(node, [...common, ...serving], { env, detached: true, stdio: ["ignore", "pipe", "ignore"] });
    const address = await listening(this.server);
    this.browser = await chromium.launch({
      executablePath: required("CHROMIUM"),
      env,
      timeout: PATIENCE,
      args: [
        ...["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"],
        ...["--disable-gpu", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
      ],
    });
    this.page = await this.browser.newPage({ viewport: { width: 1000, height: 730 }, deviceScaleFactor: 1.5 });
    this.limitWaits(PATIENCE);
    await this.page.goto(`${address}?folder=${encodeURIComponent(this.folder)}`);
  }

  async stop(): Promise<void> {
    await this.browser?.close();
    const ended = this.server?.exitCode === null && once(this.server, "exit");
    this.kill();
    await ended;
  }

  /** Replaces the window, and with it the extension host. At times a new window comes up without its folders. */
  async openWorkspace(file: string): Promise<void> {
    await this.execute("workbench.action.files.saveAll");
    const address = new URL(`?workspace=${encodeURIComponent(file)}`, this.page.url()).href;
    await eventually(async () => {
      fs.rmSync(this.driver);
      await this.page.goto(address);
      return this.inHost((api) => Boolean(api.workspace.workspaceFolders?.length));
    });
  }

  /** Runs a function in the extension host of a trusted workspace. It is sent as text, so it sees only its arguments. */
  async inHost<Args extends unknown[], T>(
    body: (api: typeof vscode, ...args: Args) => T,
    ...args: Args
  ): Promise<Awaited<T>> {
    await eventually(() => fs.existsSync(this.driver));
    const request = http.request({ socketPath: this.driver, method: "POST", agent: false });
    request.end(JSON.stringify({ source: `${body}`, args }));
    const [response] = await once(request, "response", { signal: AbortSignal.timeout(PATIENCE) });
    const { value, error } = (await json(response)) as { value: Awaited<T>; error?: string };
    if (error) {
      throw new Error(error);
    }
    return value;
  }

  execute(command: string, ...args: unknown[]): Promise<unknown> {
    return this.inHost((api, command, args) => api.commands.executeCommand(command, ...args), command, args);
  }

  /** Shows a file of the project. */
  async show(name: string): Promise<void> {
    const file = path.join(this.folder, name);
    await this.inHost((api, file) => api.window.showTextDocument(api.Uri.file(file)).then(() => {}), file);
  }

  /** Who reports a problem in a file of the project, and under which code. */
  problems(name: string): Promise<string[]> {
    return this.inHost(
      (api, file) =>
        api.languages
          .getDiagnostics(api.Uri.file(file))
          .map(({ source, code }) => `${source}: ${typeof code === "object" ? code.value : code}`)
          .sort(),
      path.join(this.folder, name),
    );
  }

  /** Those that have not been cleared, apart from the server's progress. */
  async notifications(): Promise<string[]> {
    const list = this.page.locator(".notifications-center.visible");
    await this.until(list, () => this.execute("notifications.showList")); // it closes when its last entry goes
    const texts = await list.locator(".notification-list-item-message").allTextContents();
    await this.execute("notifications.hideList");
    await list.waitFor({ state: "detached" });
    return texts.filter((text) => !/^shapelsp(: reading the project|$)/.test(text));
  }

  /** The ids of the processes that the extension started, and of theirs. */
  programs(): number[] {
    return processesIn(this.folder, this.prefix);
  }

  status(text: RegExp): Promise<void> {
    return this.page.locator(".statusbar-item", { hasText: text }).waitFor();
  }

  /** What the extension wrote to its output channel. */
  output(): string {
    const logs = path.join(this.profile, "logs");
    const names = fs.existsSync(logs) ? fs.readdirSync(logs, { recursive: true, encoding: "utf8" }) : [];
    const own = names.filter((name) => name.endsWith("shapelsp.log"));
    return own.map((name) => fs.readFileSync(path.join(logs, name), "utf8")).join("");
  }

  /** Repeats a gesture until it has its effect: a workbench that is busy drops some, or closes a box halfway. */
  async until(effect: Locator, gesture: () => Promise<unknown>): Promise<void> {
    const deadline = Date.now() + PATIENCE;
    const outer = this.timeout;
    for (let timeout = 4_000; ; timeout *= 1.5) {
      try {
        this.limitWaits(timeout);
        await gesture();
        return await effect.first().waitFor();
      } catch (error) {
        if (!(error instanceof errors.TimeoutError) || Date.now() > deadline) {
          throw error;
        }
      } finally {
        this.limitWaits(outer);
      }
    }
  }

  async command(title: string): Promise<void> {
    const row = this.page.locator(".quick-input-list .monaco-list-row", { hasText: title });
    const input = this.page.locator(".quick-input-box input");
    await this.until(row, async () => {
      await this.until(input, () => this.page.keyboard.press("F1"));
      await input.fill(`>${title}`);
    });
    await row.first().click();
  }

  async open(name: string): Promise<void> {
    const item = this.page.getByRole("treeitem", { name });
    await this.until(this.page.locator(".tab.active", { hasText: name }), () => item.dblclick());
  }

  /** A line of the editor, hints included. It is drawn with no-break spaces. */
  line(text: string): Locator {
    const pattern = text.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&").replaceAll(" ", "\\s");
    return this.page.locator(".view-line", { hasText: new RegExp(pattern) });
  }

  private limitWaits(timeout: number): void {
    this.timeout = timeout;
    this.page.setDefaultTimeout(timeout);
  }

  private kill(): void {
    const group = this.server?.pid ? [-this.server.pid] : []; // with the extension host, but not what that started
    for (const id of [...group, ...this.programs()]) {
      try {
        process.kill(id, "SIGKILL");
      } catch {
        // It has ended already.
      }
    }
    this.server = undefined;
    fs.rmSync(this.scratch, { recursive: true, force: true, maxRetries: 10 });
  }
}

function listening(server: ChildProcess): Promise<string> {
  return new Promise((resolve, reject) => {
    let said = "";
    const fail = () => reject(new Error(`code-server did not start:\n${said}`));
    setTimeout(fail, PATIENCE).unref();
    server.on("exit", fail).on("error", reject);
    server.stdout?.on("data", (chunk) => {
      said += chunk;
      const found = /listening on (http:\/\/127\.0\.0\.1:\d+\/)/.exec(said);
      if (found?.[1]) {
        resolve(found[1]);
      }
    });
  });
}
