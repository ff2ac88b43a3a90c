// A real VS Code in a real browser, with a scratch profile and no way out to the network.

import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import * as os from "node:os";
import * as path from "node:path";
import { type Browser, chromium, type Locator, type Page } from "playwright-core";

export const PATIENCE = 240_000; // milliseconds; on a loaded machine the workbench alone can take two minutes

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
  readonly scratch = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "shapelsp-editor-")));
  readonly folder = path.join(this.scratch, "project");
  readonly extensions = path.join(this.scratch, "extensions");
  page!: Page;
  private readonly profile = path.join(this.scratch, "profile");
  private server: ChildProcess | undefined;
  private browser: Browser | undefined;

  constructor() {
    process.on("exit", () => this.kill());
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
      process.on(signal, () => process.exit(1));
    }
  }

  async start(vsix: string): Promise<void> {
    fs.mkdirSync(path.join(this.profile, "User"), { recursive: true });
    fs.writeFileSync(path.join(this.profile, "User", "settings.json"), JSON.stringify(SETTINGS));
    const prefix = required("CODE_SERVER_PREFIX");
    const node = path.join(prefix, "bin", "node"); // the `code-server` wrapper splits arguments at spaces
    const common = [
      path.join(prefix, "share", "code-server", "out", "node", "entry.js"),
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
    this.page.setDefaultTimeout(PATIENCE);
    await this.page.goto(`${address}?folder=${encodeURIComponent(this.folder)}`);
  }

  async stop(): Promise<void> {
    await this.browser?.close();
    const ended = this.server?.exitCode === null && once(this.server, "exit");
    this.kill();
    await ended;
  }

  /** What the extension wrote to its output channel. */
  output(): string {
    const logs = path.join(this.profile, "logs");
    const names = fs.existsSync(logs) ? fs.readdirSync(logs, { recursive: true, encoding: "utf8" }) : [];
    const own = names.filter((name) => name.endsWith("shapelsp.log"));
    return own.map((name) => fs.readFileSync(path.join(logs, name), "utf8")).join("");
  }

  /** Repeats a gesture until it has its effect: a workbench that is busy drops some. */
  async until(effect: Locator, gesture: () => Promise<unknown>): Promise<void> {
    const deadline = Date.now() + PATIENCE;
    for (let timeout = 4_000; ; timeout *= 1.5) {
      await gesture();
      try {
        return await effect.first().waitFor({ timeout });
      } catch (error) {
        if (Date.now() > deadline) {
          throw error;
        }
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

  private kill(): void {
    try {
      if (this.server?.pid) {
        process.kill(-this.server.pid, "SIGKILL"); // the group, with the extension host and the language server
      }
    } catch {
      // It has ended already.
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
